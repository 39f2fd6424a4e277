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

#define GPUPROF_DETAIL_FIRST(first, ...) first
#define GPUPROF_DETAIL_PASTE(a, b) a##b
#define GPUPROF_DETAIL_JOIN(a, b) GPUPROF_DETAIL_PASTE(a, b)
#define GPUPROF_DETAIL_UNIQUE GPUPROF_DETAIL_JOIN(gpuprof_scope_, __COUNTER__)

/* A domain is two constants, whose names begin with that of the domain. Events
 * without a domain use gpuprof_detail_none. An inline variable would become a
 * GNU unique symbol, which stops dlclose from unloading the library. */
#ifdef __cplusplus
#define GPUPROF_DETAIL_NULL nullptr
#define GPUPROF_DETAIL_SIGNATURE __PRETTY_FUNCTION__
#define GPUPROF_DETAIL_DOMAIN(domain, name, max_level)                     \
  [[maybe_unused]] static constexpr char domain##_gpuprof_domain[] = name; \
  [[maybe_unused]] static constexpr int domain##_gpuprof_max_level = max_level
#define GPUPROF_DETAIL_CHECK_LEVEL(id, level) \
  static_assert((level) >= 1 && (level) <= 9, \
                "gpuprof: a level must be from 1 to 9")
#else
#define GPUPROF_DETAIL_NULL NULL
#define GPUPROF_DETAIL_SIGNATURE NULL
#define GPUPROF_DETAIL_DOMAIN(domain, name, max_level)                        \
  __attribute__((unused)) static const char domain##_gpuprof_domain[] = name; \
  enum { domain##_gpuprof_max_level = (max_level) }
#define GPUPROF_DETAIL_CHECK_LEVEL(id, level)               \
  __attribute__((unused)) typedef char GPUPROF_DETAIL_JOIN( \
      id, _level_must_be_from_1_to_9)[(level) >= 1 && (level) <= 9 ? 1 : -1]
#endif
GPUPROF_DETAIL_DOMAIN(gpuprof_detail_none, "", 1);

#ifdef __cplusplus

extern "C++" {
namespace gpuprof::detail {

template <typename... Args>
GPUPROF_DETAIL_ANYWHERE constexpr void CheckArgs() noexcept {
  static_assert((std::is_same_v<Args, gpuprof_arg> && ...),
                "gpuprof: name each value, as in gpuprof::arg(\"level\", 2); "
                "only GPUPROF_SCOPE takes a single number without a name");
  static_assert(sizeof...(Args) <= GPUPROF_MAX_ARGS,
                "gpuprof: an event can have at most 8 arguments");
}

/* Takes the arguments of a macro that records nothing. */
template <typename... Args>
GPUPROF_DETAIL_ANYWHERE void Ignore(const Args&... /*args*/) noexcept {}

}  // namespace gpuprof::detail
}

#define GPUPROF_DETAIL_USE(...) ::gpuprof::detail::Ignore(__VA_ARGS__)

#else

static inline void gpuprof_detail_ignore(int unused, ...) { (void)unused; }
#define GPUPROF_DETAIL_USE(...) gpuprof_detail_ignore(0, __VA_ARGS__)

#endif

/* The macros record nothing if gpuprof is disabled, or in the device
 * compilation pass of a __host__ __device__ function. */
#if defined(GPUPROF_DISABLE) || defined(__CUDA_ARCH__)

/* Uses expressions without evaluating them, to avoid warnings about unused
 * variables. */
#define GPUPROF_DETAIL_IGNORE(...)          \
  do {                                      \
    if (0) GPUPROF_DETAIL_USE(__VA_ARGS__); \
  } while (0)
#define GPUPROF_DETAIL_SCOPE(id, domain, level, signature, ...) \
  GPUPROF_DETAIL_IGNORE(__VA_ARGS__)
#define GPUPROF_DETAIL_SCOPE_DYNAMIC(id, ...) GPUPROF_DETAIL_IGNORE(__VA_ARGS__)
#define GPUPROF_DETAIL_COUNTER(domain, level, name, value) \
  GPUPROF_DETAIL_IGNORE(name, value)
#define GPUPROF_DETAIL_MARK(domain, level, ...) \
  GPUPROF_DETAIL_IGNORE(__VA_ARGS__)
#define GPUPROF_DETAIL_STEP() ((void)0)

#else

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

/* These functions take all arguments of their macro. The site already has the
 * first, the name. */
template <typename... Args>
gpuprof_scope Begin(gpuprof_detail_site* site, const char* /*name*/,
                    Args... args) noexcept {
  if constexpr (sizeof...(Args) == 0) {
    return gpuprof_detail_scope(site);
  } else if constexpr (sizeof...(Args) == 1 &&
                       (std::is_floating_point_v<Args> && ...)) {
    return gpuprof_detail_scope_real(site, static_cast<double>(args)...);
  } else if constexpr (sizeof...(Args) == 1 &&
                       ((std::is_enum_v<Args> ||
                         std::is_constructible_v<int64_t, Args&>)&&...)) {
    return gpuprof_detail_scope_int(site, static_cast<int64_t>(args)...);
  } else if constexpr ((std::is_same_v<Args, gpuprof_arg> && ...)) {
    CheckArgs<Args...>();
    const gpuprof_arg all[] = {args...};
    return gpuprof_detail_scope_args(site, all, sizeof...(Args));
  } else {
    CheckArgs<Args...>(); /* Fails with a clear message. */
    return 0;
  }
}

template <typename Name, typename... Args>
gpuprof_scope BeginDynamic(gpuprof_detail_site* site, const Name& name,
                           Args... args) noexcept {
  static_assert(
      std::is_convertible_v<const Name&, const char*> || kIsArrayOf<Name, char>,
      "gpuprof: a scope's name must be a string");
  CheckArgs<Args...>();
  /* The name comes first, so that the array is never empty. */
  const gpuprof_arg all[] = {arg("", name), args...};
  return gpuprof_detail_scope_dynamic(site, all->value.text, all->length,
                                      sizeof...(Args) == 0 ? nullptr : all + 1,
                                      sizeof...(Args));
}

template <typename... Args>
void Mark(gpuprof_detail_site* site, const char* /*name*/,
          Args... args) noexcept {
  CheckArgs<Args...>();
  if constexpr (sizeof...(Args) == 0) {
    gpuprof_detail_mark(site, nullptr, 0);
  } else {
    const gpuprof_arg all[] = {args...};
    gpuprof_detail_mark(site, all, sizeof...(Args));
  }
}

}  // namespace gpuprof::detail
}

/* Defines the static gpuprof_detail_site of a call site. A site reads its name
 * only once, so constexpr rejects a name that could change. */
#define GPUPROF_DETAIL_SITE(site, domain, level, signature, name)       \
  static constexpr const char* GPUPROF_DETAIL_JOIN(site, _name) = name; \
  GPUPROF_DETAIL_DEFINE_SITE(site, domain, level, signature,            \
                             GPUPROF_DETAIL_JOIN(site, _name))

/* Holds the scope that `begin` returns in a variable named `id`, which ends it
 * when the block exits. */
#define GPUPROF_DETAIL_HOLD(id, begin) const ::gpuprof::detail::Scope id(begin)
#define GPUPROF_DETAIL_BEGIN ::gpuprof::detail::Begin
#define GPUPROF_DETAIL_BEGIN_DYNAMIC ::gpuprof::detail::BeginDynamic
#define GPUPROF_DETAIL_RECORD_MARK ::gpuprof::detail::Mark
#define GPUPROF_DETAIL_TO_DOUBLE(value) static_cast<double>(value)

#else

/* C has no destructors, so scopes end through the cleanup attribute. */
static inline void gpuprof_detail_end(const gpuprof_scope* scope) {
  if (*scope != 0) gpuprof_scope_end(*scope);
}
static inline gpuprof_scope gpuprof_detail_begin_dynamic(
    gpuprof_detail_site* site, const char* name, const gpuprof_arg* args,
    size_t count) {
  return gpuprof_detail_scope_dynamic(
      site, name, name == NULL ? 0 : strlen(name), args, count);
}
static inline gpuprof_scope gpuprof_detail_begin_number(
    gpuprof_detail_site* site, gpuprof_arg number) {
  if (number.key != NULL) return gpuprof_detail_scope_args(site, &number, 1);
  return number.type == GPUPROF_REAL
             ? gpuprof_detail_scope_real(site, number.value.real)
             : gpuprof_detail_scope_int(site, number.value.integer);
}

#define GPUPROF_DETAIL_SITE GPUPROF_DETAIL_DEFINE_SITE
#define GPUPROF_DETAIL_HOLD(id, begin)                 \
  __attribute__((cleanup(gpuprof_detail_end), unused)) \
  const gpuprof_scope id = begin
#define GPUPROF_DETAIL_TO_DOUBLE(value) ((double)(value))

/* GPUPROF_DETAIL_SELECT(none, one, more, name, ...) chooses one of three macros
 * by the number of arguments after the name. */
#define GPUPROF_DETAIL_ELEVENTH(a, b, c, d, e, f, g, h, i, j, k, ...) k
#define GPUPROF_DETAIL_SELECT(none, one, more, ...)                            \
  GPUPROF_DETAIL_ELEVENTH(__VA_ARGS__, gpuprof_takes_at_most_8_arguments,      \
                          more, more, more, more, more, more, more, one, none, \
                          unused)

/* Expands to two parameters: an array of the arguments, and its length. The
 * function call rejects a value that is not a gpuprof_arg. */
static inline int gpuprof_detail_check(gpuprof_arg a, gpuprof_arg b,
                                       gpuprof_arg c, gpuprof_arg d,
                                       gpuprof_arg e, gpuprof_arg f,
                                       gpuprof_arg g, gpuprof_arg h, ...) {
  return (int)(a.type + b.type + c.type + d.type + e.type + f.type + g.type +
               h.type);
}
#define GPUPROF_DETAIL_NO_ARG gpuprof_detail_integer("", 0)
#define GPUPROF_DETAIL_ARGS(...)                                             \
  (const gpuprof_arg[]){__VA_ARGS__},                                        \
      sizeof((const gpuprof_arg[]){__VA_ARGS__}) / sizeof(gpuprof_arg) +     \
          0 * sizeof(gpuprof_detail_check(                                   \
                  __VA_ARGS__, GPUPROF_DETAIL_NO_ARG, GPUPROF_DETAIL_NO_ARG, \
                  GPUPROF_DETAIL_NO_ARG, GPUPROF_DETAIL_NO_ARG,              \
                  GPUPROF_DETAIL_NO_ARG, GPUPROF_DETAIL_NO_ARG,              \
                  GPUPROF_DETAIL_NO_ARG))

/* __builtin_classify_type returns 12 for a struct. */
#define GPUPROF_DETAIL_IF_ARG(value, yes, no) \
  __builtin_choose_expr(__builtin_classify_type(value) == 12, yes, no)
#define GPUPROF_DETAIL_BEGIN_0(site, name) gpuprof_detail_scope(site)
#define GPUPROF_DETAIL_BEGIN_1(site, name, value) \
  gpuprof_detail_begin_number(                    \
      site, GPUPROF_DETAIL_IF_ARG(                \
                value, value,                     \
                GPUPROF_DETAIL_NUMBER(            \
                    NULL, GPUPROF_DETAIL_IF_ARG(value, 0, value))))
#define GPUPROF_DETAIL_BEGIN_N(site, name, ...) \
  gpuprof_detail_scope_args(site, GPUPROF_DETAIL_ARGS(__VA_ARGS__))
#define GPUPROF_DETAIL_BEGIN(site, ...)                                 \
  GPUPROF_DETAIL_SELECT(GPUPROF_DETAIL_BEGIN_0, GPUPROF_DETAIL_BEGIN_1, \
                        GPUPROF_DETAIL_BEGIN_N, __VA_ARGS__)            \
  (site, __VA_ARGS__)

#define GPUPROF_DETAIL_DYNAMIC_0(site, name) \
  gpuprof_detail_begin_dynamic(site, name, NULL, 0)
#define GPUPROF_DETAIL_DYNAMIC_N(site, name, ...) \
  gpuprof_detail_begin_dynamic(site, name, GPUPROF_DETAIL_ARGS(__VA_ARGS__))
#define GPUPROF_DETAIL_BEGIN_DYNAMIC(site, ...)                             \
  GPUPROF_DETAIL_SELECT(GPUPROF_DETAIL_DYNAMIC_0, GPUPROF_DETAIL_DYNAMIC_N, \
                        GPUPROF_DETAIL_DYNAMIC_N, __VA_ARGS__)              \
  (site, __VA_ARGS__)

#define GPUPROF_DETAIL_MARK_0(site, name) gpuprof_detail_mark(site, NULL, 0)
#define GPUPROF_DETAIL_MARK_N(site, name, ...) \
  gpuprof_detail_mark(site, GPUPROF_DETAIL_ARGS(__VA_ARGS__))
#define GPUPROF_DETAIL_RECORD_MARK(site, ...)                         \
  GPUPROF_DETAIL_SELECT(GPUPROF_DETAIL_MARK_0, GPUPROF_DETAIL_MARK_N, \
                        GPUPROF_DETAIL_MARK_N, __VA_ARGS__)           \
  (site, __VA_ARGS__)

#endif /* __cplusplus */

#define GPUPROF_DETAIL_DEFINE_SITE(site, domain, at_level, signature, name) \
  GPUPROF_DETAIL_CHECK_LEVEL(site, at_level);                               \
  static gpuprof_detail_site site = {                                       \
      0,       at_level,  &(site).level,           0,                       \
      name,    signature, domain##_gpuprof_domain, __FILE__,                \
      __LINE__}

/* Whether to record an event at `site`. For an event without a domain, whose
 * domain name is empty, only the last test remains after compilation. */
#define GPUPROF_DETAIL_IS_ON(site, domain, level)                             \
  ((sizeof(domain##_gpuprof_domain) == 1 ||                                   \
    ((level) <= domain##_gpuprof_max_level && (level) <= GPUPROF_MAX_LEVEL && \
     __atomic_load_n(__atomic_load_n(&(site).domain_level, __ATOMIC_RELAXED), \
                     __ATOMIC_RELAXED) >= (level))) &&                        \
   GPUPROF_DETAIL_WANTED())

#define GPUPROF_DETAIL_SITE_OF(id) GPUPROF_DETAIL_JOIN(id, _site)
#define GPUPROF_DETAIL_SCOPE(id, domain, level, signature, ...)             \
  GPUPROF_DETAIL_SITE(GPUPROF_DETAIL_SITE_OF(id), domain, level, signature, \
                      GPUPROF_DETAIL_FIRST(__VA_ARGS__, unused));           \
  GPUPROF_DETAIL_HOLD(                                                      \
      id,                                                                   \
      (GPUPROF_DETAIL_IS_ON(GPUPROF_DETAIL_SITE_OF(id), domain, level)      \
           ? GPUPROF_DETAIL_BEGIN(&GPUPROF_DETAIL_SITE_OF(id), __VA_ARGS__) \
           : 0))
#define GPUPROF_DETAIL_SCOPE_DYNAMIC(id, ...)                                  \
  GPUPROF_DETAIL_SITE(GPUPROF_DETAIL_SITE_OF(id), gpuprof_detail_none, 1,      \
                      GPUPROF_DETAIL_NULL, "");                                \
  GPUPROF_DETAIL_HOLD(id, (GPUPROF_DETAIL_WANTED()                             \
                               ? GPUPROF_DETAIL_BEGIN_DYNAMIC(                 \
                                     &GPUPROF_DETAIL_SITE_OF(id), __VA_ARGS__) \
                               : 0))
#define GPUPROF_DETAIL_COUNTER(domain, level, name, value)                    \
  do {                                                                        \
    GPUPROF_DETAIL_SITE(gpuprof_here, domain, level, GPUPROF_DETAIL_NULL,     \
                        name);                                                \
    if (GPUPROF_DETAIL_IS_ON(gpuprof_here, domain, level)) {                  \
      gpuprof_detail_counter(&gpuprof_here, GPUPROF_DETAIL_TO_DOUBLE(value)); \
    }                                                                         \
  } while (0)
#define GPUPROF_DETAIL_MARK(domain, level, ...)                           \
  do {                                                                    \
    GPUPROF_DETAIL_SITE(gpuprof_here, domain, level, GPUPROF_DETAIL_NULL, \
                        GPUPROF_DETAIL_FIRST(__VA_ARGS__, unused));       \
    if (GPUPROF_DETAIL_IS_ON(gpuprof_here, domain, level)) {              \
      GPUPROF_DETAIL_RECORD_MARK(&gpuprof_here, __VA_ARGS__);             \
    }                                                                     \
  } while (0)
#define GPUPROF_DETAIL_STEP() \
  (GPUPROF_DETAIL_WANTED() ? gpuprof_step() : (void)0)

#endif

#endif /* GPUPROF_DETAIL_MACROS_H_ */
