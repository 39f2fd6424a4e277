/* The implementation of the macros in gpuprof.h. Do not include this file or
 * use its names directly: they may change in any release. */
#ifndef GPUPROF_DETAIL_MACROS_H_
#define GPUPROF_DETAIL_MACROS_H_

/* Suppresses the warning, given by Clang 22 at every scope, that __COUNTER__ is
 * a C2y extension. */
#if defined(__clang__) && __clang_major__ >= 22
#define GPUPROF_DETAIL_QUIET_BEGIN \
  _Pragma("clang diagnostic push") \
      _Pragma("clang diagnostic ignored \"-Wc2y-extensions\"")
#define GPUPROF_DETAIL_QUIET_END _Pragma("clang diagnostic pop")
#else
#define GPUPROF_DETAIL_QUIET_BEGIN
#define GPUPROF_DETAIL_QUIET_END
#endif

/* Selects a macro by the number of arguments of GPUPROF_SCOPE. */
#define GPUPROF_DETAIL_THIRD(a, b, c, ...) c
#define GPUPROF_DETAIL_PASTE(a, b) a##b
#define GPUPROF_DETAIL_JOIN(a, b) GPUPROF_DETAIL_PASTE(a, b)
#define GPUPROF_DETAIL_UNIQUE GPUPROF_DETAIL_JOIN(gpuprof_scope_, __COUNTER__)

/* The macros record nothing if gpuprof is disabled, or in the device
 * compilation pass of a __host__ __device__ function. */
#if defined(GPUPROF_DISABLE) || defined(__CUDA_ARCH__)

/* Uses two expressions without evaluating them, to avoid warnings about unused
 * variables. */
#define GPUPROF_DETAIL_IGNORE(first, second) \
  do {                                       \
    if (0) {                                 \
      (void)(first);                         \
      (void)(second);                        \
    }                                        \
  } while (0)
#define GPUPROF_DETAIL_SCOPE(id, name) GPUPROF_DETAIL_IGNORE(name, 0)
#define GPUPROF_DETAIL_SCOPE_NUMBER(id, name, value) \
  GPUPROF_DETAIL_IGNORE(name, value)
#define GPUPROF_DETAIL_SCOPE_DYNAMIC(id, name) GPUPROF_DETAIL_IGNORE(0, name)
#define GPUPROF_DETAIL_COUNTER(name, value) GPUPROF_DETAIL_IGNORE(name, value)
#define GPUPROF_DETAIL_MARK(name) GPUPROF_DETAIL_IGNORE(name, 0)
#define GPUPROF_DETAIL_STEP() ((void)0)

#else

#include <string.h> /* NOLINT(modernize-deprecated-headers) */

#ifdef __cplusplus

extern "C++" {
namespace gpuprof::detail {

/* Ends a scope when the enclosing block exits. */
class Scope {
 public:
  explicit Scope(gpuprof_scope scope) noexcept : scope_(scope) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() {
    if (scope_ != 0) gpuprof_scope_end(scope_);
  }

 private:
  gpuprof_scope scope_;
};

/* Overloads that record a scope's number as an integer or as a double. */
template <typename Integer>
gpuprof_scope BeginWithNumber(gpuprof_site* site, Integer value) noexcept {
  return gpuprof_scope_begin_int(site, static_cast<int64_t>(value));
}
inline gpuprof_scope BeginWithNumber(gpuprof_site* site,
                                     double value) noexcept {
  return gpuprof_scope_begin_real(site, value);
}
inline gpuprof_scope BeginWithNumber(gpuprof_site* site, float value) noexcept {
  return gpuprof_scope_begin_real(site, static_cast<double>(value));
}
inline gpuprof_scope BeginWithNumber(gpuprof_site* site,
                                     long double value) noexcept {
  return gpuprof_scope_begin_real(site, static_cast<double>(value));
}

/* Overloads for a C string and for any type with data() and size(). */
inline gpuprof_scope BeginDynamic(const char* name) noexcept {
  return gpuprof_scope_begin_dynamic(name, name == nullptr ? 0 : strlen(name));
}
template <typename String>
auto BeginDynamic(const String& name) noexcept
    -> decltype(gpuprof_scope_begin_dynamic(name.data(), name.size())) {
  return gpuprof_scope_begin_dynamic(name.data(), name.size());
}

}  // namespace gpuprof::detail
}

/* Defines the static gpuprof_site of a call site. A site reads its name only
 * once, so constexpr rejects a name that could change. */
#define GPUPROF_DETAIL_SITE(site, name)                                 \
  static constexpr const char* GPUPROF_DETAIL_JOIN(site, _name) = name; \
  static gpuprof_site site = {GPUPROF_DETAIL_JOIN(site, _name), 0}

/* Evaluates `begin` only if events are wanted, as while recording (see
 * gpuprof.h). Holds the resulting scope in a variable named `id`, which ends it
 * when the block exits. */
#define GPUPROF_DETAIL_HOLD(id, begin) \
  const ::gpuprof::detail::Scope id(GPUPROF_DETAIL_WANTED() ? (begin) : 0)
#define GPUPROF_DETAIL_BEGIN_WITH_NUMBER ::gpuprof::detail::BeginWithNumber
#define GPUPROF_DETAIL_BEGIN_DYNAMIC ::gpuprof::detail::BeginDynamic
#define GPUPROF_DETAIL_TO_DOUBLE(value) static_cast<double>(value)

#else

/* C has no destructors, so scopes end through the cleanup attribute. */
static inline void gpuprof_detail_end(const gpuprof_scope* scope) {
  if (*scope != 0) gpuprof_scope_end(*scope);
}
static inline gpuprof_scope gpuprof_detail_begin_dynamic(const char* name) {
  return gpuprof_scope_begin_dynamic(name, name == NULL ? 0 : strlen(name));
}

#define GPUPROF_DETAIL_SITE(site, name) static gpuprof_site site = {name, 0}
#define GPUPROF_DETAIL_HOLD(id, begin)                 \
  __attribute__((cleanup(gpuprof_detail_end), unused)) \
  const gpuprof_scope id = GPUPROF_DETAIL_WANTED() ? (begin) : 0
/* __builtin_classify_type returns 8 for floating-point types. */
#define GPUPROF_DETAIL_BEGIN_WITH_NUMBER(site, value)    \
  (__builtin_classify_type(value) == 8                   \
       ? gpuprof_scope_begin_real(site, (double)(value)) \
       : gpuprof_scope_begin_int(site, (int64_t)(value)))
#define GPUPROF_DETAIL_BEGIN_DYNAMIC gpuprof_detail_begin_dynamic
#define GPUPROF_DETAIL_TO_DOUBLE(value) ((double)(value))

#endif /* __cplusplus */

#define GPUPROF_DETAIL_SITE_OF(id) GPUPROF_DETAIL_JOIN(id, _site)
#define GPUPROF_DETAIL_SCOPE(id, name)                   \
  GPUPROF_DETAIL_SITE(GPUPROF_DETAIL_SITE_OF(id), name); \
  GPUPROF_DETAIL_HOLD(id, gpuprof_scope_begin(&GPUPROF_DETAIL_SITE_OF(id)))
#define GPUPROF_DETAIL_SCOPE_NUMBER(id, name, value)        \
  GPUPROF_DETAIL_SITE(GPUPROF_DETAIL_SITE_OF(id), name);    \
  GPUPROF_DETAIL_HOLD(id, GPUPROF_DETAIL_BEGIN_WITH_NUMBER( \
                              &GPUPROF_DETAIL_SITE_OF(id), value))
#define GPUPROF_DETAIL_SCOPE_DYNAMIC(id, name) \
  GPUPROF_DETAIL_HOLD(id, GPUPROF_DETAIL_BEGIN_DYNAMIC(name))
#define GPUPROF_DETAIL_COUNTER(name, value)                            \
  do {                                                                 \
    GPUPROF_DETAIL_SITE(gpuprof_here, name);                           \
    if (GPUPROF_DETAIL_WANTED()) {                                     \
      gpuprof_counter(&gpuprof_here, GPUPROF_DETAIL_TO_DOUBLE(value)); \
    }                                                                  \
  } while (0)
#define GPUPROF_DETAIL_MARK(name)                             \
  do {                                                        \
    GPUPROF_DETAIL_SITE(gpuprof_here, name);                  \
    if (GPUPROF_DETAIL_WANTED()) gpuprof_mark(&gpuprof_here); \
  } while (0)
#define GPUPROF_DETAIL_STEP() \
  (GPUPROF_DETAIL_WANTED() ? gpuprof_step() : (void)0)

#endif

#endif /* GPUPROF_DETAIL_MACROS_H_ */
