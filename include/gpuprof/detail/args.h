/* The named arguments of scopes, ranges and marks. Include gpuprof.h, and not
 * this file. docs/api.md is the guide.
 *
 *   C++                          C
 *   gpuprof::arg(key, value)     GPUPROF_ARG(key, value)
 *   gpuprof::bytes(count)        GPUPROF_BYTES(count)
 *   gpuprof::flops(count)        GPUPROF_FLOPS(count)
 *   gpuprof::flops<float>(n)     GPUPROF_FP32_FLOPS(count)
 *   gpuprof::flops<double>(n)    GPUPROF_FP64_FLOPS(count)
 *   gpuprof::items(count)        GPUPROF_ITEMS(count)
 *   gpuprof::request(id)         GPUPROF_REQUEST(id)
 *   gpuprof::requests(ids)       GPUPROF_REQUESTS(ids, count)
 *
 * A key is a string literal. A value is an integer, a floating-point number or
 * a string. An argument refers to its string or list, so make it in the call
 * that uses it. The C macros also work in C++. */
#ifndef GPUPROF_DETAIL_ARGS_H_
#define GPUPROF_DETAIL_ARGS_H_

/* NOLINTBEGIN(modernize-*,readability-*,bugprone-macro-*): this is C. */
#include <string.h>

/* Lets a __host__ __device__ function use the macros. */
#ifdef __CUDACC__
#define GPUPROF_DETAIL_ANYWHERE __host__ __device__
#else
#define GPUPROF_DETAIL_ANYWHERE
#endif
#ifdef __NVCC__
#define GPUPROF_DETAIL_MAY_CALL_HOST _Pragma("nv_exec_check_disable")
#else
#define GPUPROF_DETAIL_MAY_CALL_HOST
#endif

#ifdef __cplusplus

extern "C++" {
#include <type_traits>

namespace gpuprof {
namespace detail {

template <typename T>
inline constexpr bool kIsInteger = std::is_integral_v<T> || std::is_enum_v<T>;

/* Whether T has size(), and a data() that points to `Element`s. */
template <typename T, typename Element, typename = void>
inline constexpr bool kIsArrayOf = false;
template <typename T, typename Element>
inline constexpr bool
    kIsArrayOf<T, Element,
               std::void_t<decltype(std::declval<const T&>().size()),
                           decltype(std::declval<const T&>().data())>> =
        std::is_convertible_v<decltype(std::declval<const T&>().data()),
                              const Element*>;

GPUPROF_DETAIL_ANYWHERE inline gpuprof_arg MakeArg(const char* key,
                                                   uint32_t type,
                                                   size_t length = 0) noexcept {
  return {key,
          type,
          length > 0xFFFFFFFFU ? 0xFFFFFFFFU : static_cast<uint32_t>(length),
          {0}};
}

}  // namespace detail

/* A named value, by which reports can group and filter. */
GPUPROF_DETAIL_MAY_CALL_HOST
template <size_t kSize, typename T>
GPUPROF_DETAIL_ANYWHERE gpuprof_arg arg(const char (&key)[kSize],
                                        const T& value) noexcept {
  gpuprof_arg out = detail::MakeArg(key, GPUPROF_INTEGER);
  if constexpr (detail::kIsInteger<T>) {
    out.value.integer = static_cast<int64_t>(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    out.type = GPUPROF_REAL;
    out.value.real = static_cast<double>(value);
  } else if constexpr (std::is_convertible_v<const T&, const char*> &&
                       std::extent_v<T> != 0) {
    /* An array of characters need not end in a NUL. */
    size_t length = 0;
    while (length < std::extent_v<T> && value[length] != 0) ++length;
    out = detail::MakeArg(key, GPUPROF_TEXT, length);
    out.value.text = value;
  } else if constexpr (std::is_convertible_v<const T&, const char*>) {
    const char* const text = value;
    out =
        detail::MakeArg(key, GPUPROF_TEXT, text == nullptr ? 0 : strlen(text));
    out.value.text = text;
  } else if constexpr (detail::kIsArrayOf<T, char>) {
    out = detail::MakeArg(key, GPUPROF_TEXT, static_cast<size_t>(value.size()));
    out.value.text = value.data();
  } else {
    static_assert(sizeof(T) == 0,
                  "gpuprof: an argument's value must be an integer, a "
                  "floating-point number or a string");
  }
  return out;
}

template <typename Key, typename T>
gpuprof_arg arg(
    Key&& /*key*/, const T& /*value*/,
    std::enable_if_t<!std::is_array_v<std::remove_reference_t<Key>> ||
                     !std::is_const_v<std::remove_reference_t<Key>>>* =
        nullptr) noexcept {
  static_assert(sizeof(T) == 0,
                "gpuprof: an argument's key must be a string literal");
  return {};
}

namespace detail {

template <size_t kSize, typename T>
GPUPROF_DETAIL_ANYWHERE gpuprof_arg Work(const char (&key)[kSize],
                                         T count) noexcept {
  static_assert(std::is_arithmetic_v<T>,
                "gpuprof: an amount of work must be a number");
  return arg(key, count);
}

}  // namespace detail

/* The work that a scope or range does, from which reports compute rates.
 * `Precision`, float or double, selects the GPU's peak rate for the roofline.
 */
template <typename T>
GPUPROF_DETAIL_ANYWHERE gpuprof_arg bytes(T count) noexcept {
  return detail::Work("bytes", count);
}
template <typename T>
GPUPROF_DETAIL_ANYWHERE gpuprof_arg items(T count) noexcept {
  return detail::Work("items", count);
}
template <typename Precision = void, typename T>
GPUPROF_DETAIL_ANYWHERE gpuprof_arg flops(T count) noexcept {
  if constexpr (std::is_same_v<Precision, float>) {
    return detail::Work("fp32_flops", count);
  } else if constexpr (std::is_same_v<Precision, double>) {
    return detail::Work("fp64_flops", count);
  } else {
    static_assert(std::is_void_v<Precision>,
                  "gpuprof: the precision must be float or double");
    return detail::Work("flops", count);
  }
}

/* Links a scope, range or mark to the request `id`, which is unique within the
 * process. */
template <typename T>
GPUPROF_DETAIL_ANYWHERE gpuprof_arg request(T id) noexcept {
  static_assert(detail::kIsInteger<T>,
                "gpuprof: a request's id must be an integer");
  return arg("request", id);
}

/* Links a batch to the requests that share it. */
template <typename T>
GPUPROF_DETAIL_ANYWHERE gpuprof_arg requests(const T* ids,
                                             size_t count) noexcept {
  static_assert(detail::kIsInteger<T> && sizeof(T) == sizeof(int64_t),
                "gpuprof: the ids of a batch must be 64-bit integers");
  gpuprof_arg out = detail::MakeArg("requests", GPUPROF_INTEGERS, count);
  out.value.integers = reinterpret_cast<const int64_t*>(ids);
  return out;
}
GPUPROF_DETAIL_MAY_CALL_HOST
template <typename Ids>
GPUPROF_DETAIL_ANYWHERE gpuprof_arg requests(const Ids& ids) noexcept {
  return requests(ids.data(), ids.size());
}

}  // namespace gpuprof
}

#define GPUPROF_ARG(key, value) ::gpuprof::arg(key, value)
#define GPUPROF_DETAIL_WORK(key, count) ::gpuprof::detail::Work(key, count)
#define GPUPROF_REQUEST(id) ::gpuprof::request(id)
#define GPUPROF_REQUESTS(ids, count) ::gpuprof::requests(ids, count)

#else

static inline gpuprof_arg gpuprof_detail_integer(const char* key,
                                                 int64_t value) {
  gpuprof_arg out = {key, GPUPROF_INTEGER, 0, {value}};
  return out;
}
static inline gpuprof_arg gpuprof_detail_real(const char* key, double value) {
  gpuprof_arg out = {key, GPUPROF_REAL, 0, {.real = value}};
  return out;
}
static inline gpuprof_arg gpuprof_detail_text(const char* key,
                                              const char* text) {
  gpuprof_arg out = {key,
                     GPUPROF_TEXT,
                     text == NULL ? 0 : (uint32_t)strlen(text),
                     {.text = text}};
  return out;
}
static inline gpuprof_arg gpuprof_detail_requests(const int64_t* ids,
                                                  size_t count) {
  gpuprof_arg out = {
      "requests", GPUPROF_INTEGERS, (uint32_t)count, {.integers = ids}};
  return out;
}

/* __builtin_classify_type returns 5 for pointers and 8 for floating-point
 * types. Both branches of __builtin_choose_expr must compile, so
 * GPUPROF_DETAIL_IF_TEXT replaces `value` in the branch that is not taken. */
#define GPUPROF_DETAIL_IF_TEXT(value, yes, no) \
  __builtin_choose_expr(__builtin_classify_type(value) == 5, yes, no)
#define GPUPROF_DETAIL_NUMBER(key, value)          \
  (__builtin_classify_type(value) == 8             \
       ? gpuprof_detail_real(key, (double)(value)) \
       : gpuprof_detail_integer(key, (int64_t)(value)))
/* The unary plus rejects a pointer. */
#define GPUPROF_DETAIL_WORK(key, count) GPUPROF_DETAIL_NUMBER(key, +(count))

/* A bit-field of width zero is an error that shows its name. */
#define GPUPROF_DETAIL_CHECKED_TEXT(text)                           \
  ((void)sizeof(struct {                                            \
     int gpuprof_argument_must_be_a_number_or_a_string              \
         : __builtin_types_compatible_p(__typeof__(*(text)), char); \
   }),                                                              \
   (text))

#define GPUPROF_ARG(key, value)                                           \
  GPUPROF_DETAIL_IF_TEXT(                                                 \
      value,                                                              \
      gpuprof_detail_text("" key,                                         \
                          GPUPROF_DETAIL_CHECKED_TEXT(                    \
                              GPUPROF_DETAIL_IF_TEXT(value, value, ""))), \
      GPUPROF_DETAIL_WORK("" key, GPUPROF_DETAIL_IF_TEXT(value, 0, value)))
#define GPUPROF_REQUEST(id) \
  gpuprof_detail_integer("request", (int64_t)((id) | 0))
#define GPUPROF_REQUESTS(ids, count) gpuprof_detail_requests(ids, count)

#endif /* __cplusplus */

#define GPUPROF_BYTES(count) GPUPROF_DETAIL_WORK("bytes", count)
#define GPUPROF_ITEMS(count) GPUPROF_DETAIL_WORK("items", count)
#define GPUPROF_FLOPS(count) GPUPROF_DETAIL_WORK("flops", count)
#define GPUPROF_FP32_FLOPS(count) GPUPROF_DETAIL_WORK("fp32_flops", count)
#define GPUPROF_FP64_FLOPS(count) GPUPROF_DETAIL_WORK("fp64_flops", count)
/* NOLINTEND(modernize-*,readability-*,bugprone-macro-*) */

#endif /* GPUPROF_DETAIL_ARGS_H_ */
