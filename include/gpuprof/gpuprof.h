/* gpuprof's C99 API, and the macros that C and C++ share. docs/api.md is the
 * user guide.
 *
 * Thread safety: any thread may call any function, but none is
 * async-signal-safe.
 *
 * Ownership: the library copies the strings and structs that it is given, so
 * they need to stay valid only during the call. The exception is gpuprof_site,
 * which the caller keeps, with its name. The caller frees nothing.
 *
 * With -DGPUPROF_DISABLE, the functions and macros do nothing, and the program
 * need not link the library. */
#ifndef GPUPROF_GPUPROF_H_
#define GPUPROF_GPUPROF_H_

/* NOLINTBEGIN(modernize-*,readability-*,bugprone-macro-*): this is C. */
#include <stddef.h>
#include <stdint.h>

#define GPUPROF_VERSION_MAJOR 0
#define GPUPROF_VERSION_MINOR 1
#define GPUPROF_VERSION_PATCH 0

#ifdef __cplusplus
extern "C" {
#endif

/* The result code of a call. The structs in this file never change. Later
 * releases only add functions, options and codes, so treat an unknown code as a
 * failure. */
typedef int32_t gpuprof_code;
enum {
  GPUPROF_OK = 0,
  GPUPROF_BAD_OPTION = 1,  /* An option's name or value is invalid. */
  GPUPROF_WRONG_STATE = 2, /* Already recording, or nothing recorded yet. */
  GPUPROF_SYSTEM_ERROR = 3 /* A file, memory or thread operation failed. */
};

/* The result of a call. A failure is also printed once on standard error,
 * unless the option "quiet" is on. */
typedef struct gpuprof_status {
  gpuprof_code code;
  char message[1020]; /* NUL-terminated. Empty on success. */
} gpuprof_status;

/* One option as NUL-terminated text, such as {"buffer", "16M"}. The options are
 * listed in docs/options.md. */
typedef struct gpuprof_option {
  const char* name;
  const char* value;
} gpuprof_option;

/* A call site with a constant name. Give it static storage, initialize it as
 * {"name", 0} and do not modify it afterwards. At first use the library copies
 * the name and caches a key for it in `id`. Threads may share a site. */
typedef struct gpuprof_site {
  const char* name;
  uint32_t id;
} gpuprof_site;

/* A value to attach to a span or range: `real` if `is_real` is non-zero, and
 * `integer` otherwise. */
typedef struct gpuprof_number {
  int32_t is_real;
  int64_t integer;
  double real;
} gpuprof_number;

/* A named argument of a scope, range or mark. Make one with GPUPROF_ARG or, in
 * C++, gpuprof::arg; both are in gpuprof/detail/args.h. */
enum {
  GPUPROF_INTEGER = 0,
  GPUPROF_REAL = 1,
  GPUPROF_TEXT = 2,     /* `length` bytes, which need not be NUL-terminated. */
  GPUPROF_INTEGERS = 3, /* A list of `length` integers. */
  /* Internal: a text, as an id from gpuprof_detail_name in `integer`. */
  GPUPROF_DETAIL_NAME = 9
};
typedef struct gpuprof_arg {
  const char* key; /* NUL-terminated. */
  uint32_t type;
  uint32_t length;
  union {
    int64_t integer;
    double real;
    const char* text;
    const int64_t* integers;
  } value;
} gpuprof_arg;

/* The most arguments that one event can have. */
#define GPUPROF_MAX_ARGS 8

/* Describes a scope, range or mark at run time. Set unused members to zero. */
typedef struct gpuprof_event {
  const char* name; /* `length` bytes, which need not be NUL-terminated. */
  size_t length;
  const gpuprof_arg* args;
  size_t arg_count;
  const char* domain; /* NUL-terminated; see GPUPROF_DOMAIN. */
  const char* file;   /* NUL-terminated. With `line`, the source location. */
  uint32_t line;
  uint32_t level; /* From 1 to 9. Zero means 1. Used only with a domain. */
} gpuprof_event;

/* The scopes and ranges of one name that have ended so far. The two strings are
 * NUL-terminated, and stay valid for the life of the process. */
typedef struct gpuprof_total {
  const char* name;
  const char* domain;
  uint64_t count;
  int64_t total_ns;
} gpuprof_total;

/* Internal: the call site of a macro. The library writes `id`, `arguments` and
 * `domain_level` at first use. Until then, `domain_level` points to `level`. */
typedef struct gpuprof_detail_site {
  uint32_t id;
  uint32_t level;
  const uint32_t* domain_level;
  uint64_t arguments;
  const char* name;
  const char* signature; /* __PRETTY_FUNCTION__, for GPUPROF_FUNCTION. */
  const char* domain;
  const char* file;
  uint64_t line;
} gpuprof_detail_site;

/* Opaque handles, returned by the begin functions. Zero means that the event is
 * not recorded. Passing zero to an end function is allowed and does nothing. */
typedef uint64_t gpuprof_scope;
typedef uint64_t gpuprof_span;
typedef uint64_t gpuprof_range;
typedef uint64_t gpuprof_session;

/* GPUPROF_DETAIL_API(declaration, stub) declares a function of the library.
 * With GPUPROF_DISABLE, it instead defines an inline function whose body is
 * `stub`. */
#ifdef GPUPROF_DISABLE
#define GPUPROF_DETAIL_API(declaration, stub) \
  static inline declaration { stub; }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
static inline gpuprof_status gpuprof_detail_ok(void) {
  gpuprof_status status = {GPUPROF_OK, ""};
  return status;
}
#elif defined(__GNUC__) && !defined(__clang__) && !defined(__NVCC__) && \
    !defined(__EDG__)
/* noplt calls through the GOT, which saves a jump at each begin and end. */
#define GPUPROF_DETAIL_API(declaration, stub) \
  __attribute__((visibility("default"), nothrow, noplt)) declaration;
#else
#define GPUPROF_DETAIL_API(declaration, stub) \
  __attribute__((visibility("default"), nothrow)) declaration;
#endif

/* clang-format off */

/* Starts recording, with the `count` options in the array `options`, which may
 * be NULL. GPUPROF_* environment variables override the options. Starting again
 * with the same output continues the same trace. Under `gpuprof run`, the
 * options are ignored and the command decides when to record.
 *
 * Returns GPUPROF_BAD_OPTION for an invalid option, GPUPROF_WRONG_STATE if
 * already recording, and GPUPROF_SYSTEM_ERROR if, for example, the file cannot
 * be created. After a failure the program can simply continue. */
GPUPROF_DETAIL_API(gpuprof_status gpuprof_start(const gpuprof_option* options, size_t count),
                   return gpuprof_detail_ok())

/* A session is a recording that a library can begin without knowing who else
 * records. If recording is off, gpuprof_session_begin works like gpuprof_start.
 * Otherwise it joins the recording in progress, and ignores the options. It
 * stores a handle in `session`, which is zero after a failure.
 *
 * A recording that a session began ends with the last session, or at
 * gpuprof_stop. Pass each handle to gpuprof_session_end exactly once. */
GPUPROF_DETAIL_API(gpuprof_status gpuprof_session_begin(const gpuprof_option* options, size_t count,
                                                        gpuprof_session* session),
                   *session = 0; return gpuprof_detail_ok())
GPUPROF_DETAIL_API(gpuprof_status gpuprof_session_end(gpuprof_session session),
                   return gpuprof_detail_ok())

/* Internal, for gpuprof.torch: starts CUPTI ahead of gpuprof_start. */
GPUPROF_DETAIL_API(gpuprof_status gpuprof_detail_warm_up(const gpuprof_option* options, size_t count),
                   return gpuprof_detail_ok())

/* Internal: undoes gpuprof_detail_warm_up. */
GPUPROF_DETAIL_API(gpuprof_status gpuprof_detail_end_warm_up(void), return gpuprof_detail_ok())

/* Internal, for Python: while `running` is non-zero, a new recording does not
 * use CUPTI, because the PyTorch profiler has it. */
GPUPROF_DETAIL_API(void gpuprof_detail_set_torch_profiler_running(int running), return)

/* Internal, for Python: sets the rank that torch.distributed assigned. */
GPUPROF_DETAIL_API(void gpuprof_detail_set_rank(uint32_t rank, uint32_t world_size), return)

/* Internal, for Python worker processes: if SIGTERM has its default action,
 * installs a handler that saves the trace before the process ends. */
GPUPROF_DETAIL_API(void gpuprof_detail_save_on_sigterm(void), return)

/* Stops recording, and blocks until everything is written or the option
 * "disk_wait" expires. Returns GPUPROF_SYSTEM_ERROR if data could not be
 * written. It is harmless to call when not recording, and optional before exit.
 * Under `gpuprof run` it only flushes, except with `--capture api`. */
GPUPROF_DETAIL_API(gpuprof_status gpuprof_stop(void), return gpuprof_detail_ok())

/* Blocks until everything recorded so far is written, and keeps recording.
 * Times out and fails like gpuprof_stop. Does nothing when not recording. */
GPUPROF_DETAIL_API(gpuprof_status gpuprof_flush(void), return gpuprof_detail_ok())

/* Saves the trace so far as a new file, a snapshot, and blocks until it is
 * written. With the option "ring", it saves the in-memory ring buffer of the
 * newest events. Also works after gpuprof_stop. `path` follows the rules of the
 * option "output", which is used if `path` is NULL or empty. An existing file
 * is never replaced; gpuprof_output_path gives the name that was chosen.
 * Returns GPUPROF_WRONG_STATE if recording was never started. */
GPUPROF_DETAIL_API(gpuprof_status gpuprof_snapshot(const char* path), return gpuprof_detail_ok())

/* Copies the path of the latest trace or snapshot, or "" if there is none, to
 * the buffer `path` of `size` bytes. The copy is truncated to fit, and is
 * NUL-terminated unless `size` is 0. Returns its length without the NUL. */
GPUPROF_DETAIL_API(size_t gpuprof_output_path(char* path, size_t size),
                   if (size != 0) *path = 0; return 0)

/* Describes the run, as in ("commit", "9f37045"). Both strings are
 * NUL-terminated. A later value replaces an earlier one, and NULL removes the
 * key. May be called before gpuprof_start. Returns GPUPROF_BAD_OPTION beyond
 * 256 keys, 128 bytes in a key, or 4,096 bytes in a value. */
GPUPROF_DETAIL_API(gpuprof_status gpuprof_set_metadata(const char* key, const char* value),
                   return gpuprof_detail_ok())

/* Internal, for Python: gives the version of a library, such as PyTorch. */
GPUPROF_DETAIL_API(void gpuprof_detail_set_version(const char* library, const char* version), return)

/* Reads the totals of the scopes and ranges that this process has recorded, in
 * all threads. Stores up to `capacity` of them in `totals`, largest total time
 * first, and returns how many there are. It waits for gpuprof's background
 * thread, but not for the disk. Also works after gpuprof_stop. */
GPUPROF_DETAIL_API(size_t gpuprof_totals(gpuprof_total* totals, size_t capacity), return 0)

/* Scopes time a section of code and the GPU work launched in it. They must
 * end on the thread that began them, and must nest within each fiber. Pass the
 * handle from a begin function to gpuprof_scope_end exactly once. The _int and
 * _real variants attach a number.
 *
 * Here and below, a name that comes with a `length` may be computed at run time
 * and need not be NUL-terminated. Each distinct name stays in memory for the
 * life of the process, so pass ids and indices as numbers, not in names. */
GPUPROF_DETAIL_API(gpuprof_scope gpuprof_scope_begin(gpuprof_site* site), return 0)
GPUPROF_DETAIL_API(gpuprof_scope gpuprof_scope_begin_int(gpuprof_site* site, int64_t value),
                   return 0)
GPUPROF_DETAIL_API(gpuprof_scope gpuprof_scope_begin_real(gpuprof_site* site, double value),
                   return 0)
GPUPROF_DETAIL_API(gpuprof_scope gpuprof_scope_begin_dynamic(const char* name, size_t length),
                   return 0)
GPUPROF_DETAIL_API(void gpuprof_scope_end(gpuprof_scope scope), return)

/* Spans are for language bindings that cannot guarantee nesting. They may end
 * in any order and on any thread. A span is recorded as a scope if it nests,
 * and as a range otherwise. `number` may be NULL. */
GPUPROF_DETAIL_API(gpuprof_span gpuprof_span_begin(const char* name, size_t length,
                                                   const gpuprof_number* number), return 0)
GPUPROF_DETAIL_API(void gpuprof_span_end(gpuprof_span span), return)

/* Ranges may overlap, and may end on any thread. `number` may be NULL. */
GPUPROF_DETAIL_API(gpuprof_range gpuprof_range_begin(const char* name, size_t length), return 0)
GPUPROF_DETAIL_API(gpuprof_range gpuprof_range_begin_number(const char* name, size_t length,
                                                            const gpuprof_number* number), return 0)
GPUPROF_DETAIL_API(void gpuprof_range_end(gpuprof_range range), return)

/* Record one sample of a value that changes over time. */
GPUPROF_DETAIL_API(void gpuprof_counter(gpuprof_site* site, double value), return)
GPUPROF_DETAIL_API(void gpuprof_counter_dynamic(const char* name, size_t length, double value),
                   return)

/* Record an instant event. */
GPUPROF_DETAIL_API(void gpuprof_mark(gpuprof_site* site), return)
GPUPROF_DETAIL_API(void gpuprof_mark_dynamic(const char* name, size_t length), return)

/* Like the functions above, for an event with arguments, a domain or a source
 * location. */
GPUPROF_DETAIL_API(gpuprof_scope gpuprof_scope_begin_event(const gpuprof_event* event), return 0)
GPUPROF_DETAIL_API(gpuprof_span gpuprof_span_begin_event(const gpuprof_event* event), return 0)
GPUPROF_DETAIL_API(gpuprof_range gpuprof_range_begin_event(const gpuprof_event* event), return 0)
GPUPROF_DETAIL_API(void gpuprof_mark_event(const gpuprof_event* event), return)

/* Internal, for Python. The first function returns an id for the name and
 * source location of `event`, or zero, with which the others begin a span or range. */
GPUPROF_DETAIL_API(uint32_t gpuprof_detail_name(const gpuprof_event* event), return 0)
GPUPROF_DETAIL_API(gpuprof_span gpuprof_detail_span(uint32_t name, const gpuprof_number* number),
                   return 0)
GPUPROF_DETAIL_API(gpuprof_range gpuprof_detail_range(uint32_t name, const gpuprof_number* number),
                   return 0)

/* Internal: the functions behind the macros. */
GPUPROF_DETAIL_API(gpuprof_scope gpuprof_detail_scope(gpuprof_detail_site* site), return 0)
GPUPROF_DETAIL_API(gpuprof_scope gpuprof_detail_scope_int(gpuprof_detail_site* site, int64_t value),
                   return 0)
GPUPROF_DETAIL_API(gpuprof_scope gpuprof_detail_scope_real(gpuprof_detail_site* site, double value),
                   return 0)
GPUPROF_DETAIL_API(gpuprof_scope gpuprof_detail_scope_args(gpuprof_detail_site* site,
                                                           const gpuprof_arg* args, size_t count),
                   return 0)
GPUPROF_DETAIL_API(gpuprof_scope gpuprof_detail_scope_dynamic(gpuprof_detail_site* site,
                                                              const char* name, size_t length,
                                                              const gpuprof_arg* args, size_t count),
                   return 0)
GPUPROF_DETAIL_API(void gpuprof_detail_mark(gpuprof_detail_site* site, const gpuprof_arg* args,
                                            size_t count), return)
GPUPROF_DETAIL_API(void gpuprof_detail_counter(gpuprof_detail_site* site, double value), return)

/* Begins a step, an iteration of the main loop. Steps are numbered from 0. */
GPUPROF_DETAIL_API(void gpuprof_step(void), return)

/* Sets the name of the calling thread in traces. May be called before
 * gpuprof_start. */
GPUPROF_DETAIL_API(void gpuprof_set_thread_name(const char* name, size_t length), return)

/* clang-format on */

#ifdef GPUPROF_DISABLE
#pragma GCC diagnostic pop
static inline int gpuprof_is_recording(void) { return 0; }
#define GPUPROF_DETAIL_WANTED() (gpuprof_is_recording() != 0)
#else
/* Internal: non-zero while events are wanted. While recording, it is the number
 * of the current window, a period from gpuprof_start to gpuprof_stop. Only the
 * library writes it. */
__attribute__((visibility("default"))) extern uint32_t gpuprof_detail_window;
/* The value of gpuprof_detail_window while nothing is recorded, but events are
 * needed to trigger a recording or to be forwarded to another NVTX tool. */
#define GPUPROF_DETAIL_WATCHING 0xFFFFFFFFU
#define GPUPROF_DETAIL_WANTED() \
  (__atomic_load_n(&gpuprof_detail_window, __ATOMIC_RELAXED) != 0)

/* Returns 1 while recording and 0 otherwise. Costs one relaxed atomic load. */
#if defined(__cplusplus)
inline
#else
static inline
#endif
    int
    gpuprof_is_recording(void) {
  const uint32_t window =
      __atomic_load_n(&gpuprof_detail_window, __ATOMIC_RELAXED);
  return window != 0 && window != GPUPROF_DETAIL_WATCHING ? 1 : 0;
}
#endif

#ifdef __cplusplus
} /* extern "C" */
#endif
/* NOLINTEND(modernize-*,readability-*,bugprone-macro-*) */

#include "gpuprof/detail/args.h"
#include "gpuprof/detail/macros.h"

/* In the macros below, `name` must be a compile-time constant. All other
 * arguments are evaluated only while events are wanted: while recording, while
 * waiting for a step or range to start recording, or under another NVTX tool.
 * So do not rely on their side effects. */

/* GPUPROF_SCOPE(name) times the rest of the enclosing block and the GPU work
 * launched in it. The name may be followed by one integer or floating-point
 * value, or by up to GPUPROF_MAX_ARGS named arguments (gpuprof/detail/args.h).
 */
#define GPUPROF_SCOPE(...)                                            \
  GPUPROF_DETAIL_QUIET_BEGIN                                          \
  GPUPROF_DETAIL_SCOPE(GPUPROF_DETAIL_UNIQUE, gpuprof_detail_none, 1, \
                       GPUPROF_DETAIL_NULL, __VA_ARGS__)              \
  GPUPROF_DETAIL_QUIET_END

/* Like GPUPROF_SCOPE, with a name that is computed at run time: a C string or,
 * in C++, any string with data() and size(). The name is copied. It may be
 * followed by named arguments. */
#define GPUPROF_SCOPE_DYNAMIC(...)                                 \
  GPUPROF_DETAIL_QUIET_BEGIN                                       \
  GPUPROF_DETAIL_SCOPE_DYNAMIC(GPUPROF_DETAIL_UNIQUE, __VA_ARGS__) \
  GPUPROF_DETAIL_QUIET_END

/* Like GPUPROF_SCOPE, with the name of the enclosing function. In C++ that is
 * its qualified name without template arguments, such as Solver::apply. */
#define GPUPROF_FUNCTION() GPUPROF_FUNCTION_IN(gpuprof_detail_none, 1)

/* GPUPROF_COUNTER(name, value) records one sample of a value that changes over
 * time, converted to double. */
#define GPUPROF_COUNTER(name, ...) \
  GPUPROF_DETAIL_COUNTER(gpuprof_detail_none, 1, name, (__VA_ARGS__))

/* GPUPROF_MARK(name) records an instant event. The name may be followed by
 * named arguments. */
#define GPUPROF_MARK(...) \
  GPUPROF_DETAIL_MARK(gpuprof_detail_none, 1, __VA_ARGS__)

/* Begins a step. Put it at the top of the main loop's body. */
#define GPUPROF_STEP() GPUPROF_DETAIL_STEP()

/* Defines a domain: a namespace for the events of a library, whose detail the
 * user chooses at run time with the option "domains". Use it at file or
 * namespace scope, typically in a header:
 *
 *   GPUPROF_DOMAIN(solver, "solver", 2);
 *   GPUPROF_SCOPE_IN(solver, 2, "smooth");
 *
 * Each event in a domain has a constant level from 1 (coarse) to 9 (fine). By
 * default level 1 is recorded. Events above `max_level`, or above
 * GPUPROF_MAX_LEVEL, are not compiled in. */
#define GPUPROF_DOMAIN(domain, name, max_level) \
  GPUPROF_DETAIL_DOMAIN(domain, name, max_level)

#ifndef GPUPROF_MAX_LEVEL
#define GPUPROF_MAX_LEVEL 9
#endif

/* The macros above, for an event at `level` of `domain`. */
#define GPUPROF_SCOPE_IN(domain, level, ...)                 \
  GPUPROF_DETAIL_QUIET_BEGIN                                 \
  GPUPROF_DETAIL_SCOPE(GPUPROF_DETAIL_UNIQUE, domain, level, \
                       GPUPROF_DETAIL_NULL, __VA_ARGS__)     \
  GPUPROF_DETAIL_QUIET_END
#define GPUPROF_FUNCTION_IN(domain, level)                   \
  GPUPROF_DETAIL_QUIET_BEGIN                                 \
  GPUPROF_DETAIL_SCOPE(GPUPROF_DETAIL_UNIQUE, domain, level, \
                       GPUPROF_DETAIL_SIGNATURE, __func__)   \
  GPUPROF_DETAIL_QUIET_END
#define GPUPROF_COUNTER_IN(domain, level, name, ...) \
  GPUPROF_DETAIL_COUNTER(domain, level, name, (__VA_ARGS__))
#define GPUPROF_MARK_IN(domain, level, ...) \
  GPUPROF_DETAIL_MARK(domain, level, __VA_ARGS__)

#endif /* GPUPROF_GPUPROF_H_ */
