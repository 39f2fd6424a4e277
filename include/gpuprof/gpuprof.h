/* gpuprof's C99 interface, and the macros that C and C++ share.
 * docs/api.md is the guide. With -DGPUPROF_DISABLE nothing here needs the
 * library. Any thread may call any function; no signal handler may. */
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

/* The structs here never change. A later release only adds functions, options
 * and codes, and a program should take an unknown code for a failure. */
typedef int32_t gpuprof_code;
enum {
  GPUPROF_OK = 0,
  GPUPROF_BAD_OPTION = 1,
  GPUPROF_WRONG_STATE = 2, /* Already recording, or nothing recorded yet. */
  GPUPROF_SYSTEM_ERROR = 3 /* A file, memory or a thread was refused. */
};

typedef struct gpuprof_status {
  gpuprof_code code;
  char message[1020]; /* Empty on success. */
} gpuprof_status;

/* An option of docs/options.md, such as {"buffer", "16M"}. */
typedef struct gpuprof_option {
  const char* name;
  const char* value;
} gpuprof_option;

/* A place in the source. Initialise it as {"name", 0}; the library copies the
 * name at first use and keeps its number in `id`. */
typedef struct gpuprof_site {
  const char* name;
  uint32_t id;
} gpuprof_site;

/* The number that a span or range may keep. */
typedef struct gpuprof_number {
  int32_t is_real;
  int64_t integer;
  double real;
} gpuprof_number;

/* Zero stands for one that is not recorded; ending it is free. */
typedef uint64_t gpuprof_scope;
typedef uint64_t gpuprof_span;
typedef uint64_t gpuprof_range;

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
/* Calling through the GOT saves a jump on each side of a scope. */
#define GPUPROF_DETAIL_API(declaration, stub) \
  __attribute__((visibility("default"), nothrow, noplt)) declaration;
#else
#define GPUPROF_DETAIL_API(declaration, stub) \
  __attribute__((visibility("default"), nothrow)) declaration;
#endif

/* clang-format off */

/* Begins recording. `options` may be NULL; GPUPROF_* variables win over it. */
GPUPROF_DETAIL_API(gpuprof_status gpuprof_start(const gpuprof_option* options, size_t count),
                   return gpuprof_detail_ok())
/* For gpuprof.torch. Starts CUPTI ahead of gpuprof_start, and undoes that. */
GPUPROF_DETAIL_API(gpuprof_status gpuprof_detail_warm_up(const gpuprof_option* options, size_t count),
                   return gpuprof_detail_ok())
GPUPROF_DETAIL_API(gpuprof_status gpuprof_detail_end_warm_up(void), return gpuprof_detail_ok())
/* For Python. While it is set, a new window leaves CUPTI alone. */
GPUPROF_DETAIL_API(void gpuprof_detail_set_torch_profiler_running(int running), return)
/* For Python. The rank that torch.distributed has given this process. */
GPUPROF_DETAIL_API(void gpuprof_detail_set_rank(uint32_t rank, uint32_t world_size), return)
/* For Python's workers. If SIGTERM would end the process, it first saves the trace. */
GPUPROF_DETAIL_API(void gpuprof_detail_save_on_sigterm(void), return)
/* Ends recording, and returns once all is written. Harmless when stopped. */
GPUPROF_DETAIL_API(gpuprof_status gpuprof_stop(void), return gpuprof_detail_ok())
/* Returns once everything recorded so far is written. */
GPUPROF_DETAIL_API(gpuprof_status gpuprof_flush(void), return gpuprof_detail_ok())
/* Saves the trace so far, or the ring, as a new file. */
GPUPROF_DETAIL_API(gpuprof_status gpuprof_snapshot(const char* path), return gpuprof_detail_ok())
/* Copies the path of the latest trace or snapshot; returns the length copied. */
GPUPROF_DETAIL_API(size_t gpuprof_output_path(char* path, size_t size),
                   if (size != 0) *path = 0; return 0)

/* Scopes nest, and end on the thread where they began. */
GPUPROF_DETAIL_API(gpuprof_scope gpuprof_scope_begin(gpuprof_site* site), return 0)
GPUPROF_DETAIL_API(gpuprof_scope gpuprof_scope_begin_int(gpuprof_site* site, int64_t value),
                   return 0)
GPUPROF_DETAIL_API(gpuprof_scope gpuprof_scope_begin_real(gpuprof_site* site, double value),
                   return 0)
GPUPROF_DETAIL_API(gpuprof_scope gpuprof_scope_begin_dynamic(const char* name, size_t length),
                   return 0)
GPUPROF_DETAIL_API(void gpuprof_scope_end(gpuprof_scope scope), return)

/* For languages that cannot promise that. A span is a scope for as long as it
 * nests, and otherwise goes on as a range. `number` may be NULL. */
GPUPROF_DETAIL_API(gpuprof_span gpuprof_span_begin(const char* name, size_t length,
                                                   const gpuprof_number* number), return 0)
GPUPROF_DETAIL_API(void gpuprof_span_end(gpuprof_span span), return)

/* Ranges may overlap, and end on any thread. */
GPUPROF_DETAIL_API(gpuprof_range gpuprof_range_begin(const char* name, size_t length), return 0)
GPUPROF_DETAIL_API(gpuprof_range gpuprof_range_begin_number(const char* name, size_t length,
                                                            const gpuprof_number* number), return 0)
GPUPROF_DETAIL_API(void gpuprof_range_end(gpuprof_range range), return)

GPUPROF_DETAIL_API(void gpuprof_counter(gpuprof_site* site, double value), return)
GPUPROF_DETAIL_API(void gpuprof_counter_dynamic(const char* name, size_t length, double value),
                   return)
GPUPROF_DETAIL_API(void gpuprof_mark(gpuprof_site* site), return)
GPUPROF_DETAIL_API(void gpuprof_mark_dynamic(const char* name, size_t length), return)
GPUPROF_DETAIL_API(void gpuprof_step(void), return)

/* Names the calling thread in traces, also before gpuprof_start. */
GPUPROF_DETAIL_API(void gpuprof_set_thread_name(const char* name, size_t length), return)

/* clang-format on */

#ifdef GPUPROF_DISABLE
#pragma GCC diagnostic pop
static inline int gpuprof_is_recording(void) { return 0; }
#define GPUPROF_DETAIL_WANTED() (gpuprof_is_recording() != 0)
#else
/* Non-zero while events are wanted. Only the library writes it. */
__attribute__((visibility("default"))) extern uint32_t gpuprof_detail_window;
/* Its value while nothing is recorded, but a trigger or another tool listens.
 */
#define GPUPROF_DETAIL_WATCHING 0xFFFFFFFFU
#define GPUPROF_DETAIL_WANTED() \
  (__atomic_load_n(&gpuprof_detail_window, __ATOMIC_RELAXED) != 0)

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

#include "gpuprof/detail/macros.h"

/* Names are compile-time constants. All other arguments are evaluated only
 * while recording. */

/* GPUPROF_SCOPE(name) or GPUPROF_SCOPE(name, number): times the rest of the
 * block. */
#define GPUPROF_SCOPE(...)                                       \
  GPUPROF_DETAIL_QUIET_BEGIN                                     \
  GPUPROF_DETAIL_THIRD(__VA_ARGS__, GPUPROF_DETAIL_SCOPE_NUMBER, \
                       GPUPROF_DETAIL_SCOPE, unused)             \
  (GPUPROF_DETAIL_UNIQUE, __VA_ARGS__) GPUPROF_DETAIL_QUIET_END

/* A scope whose name is computed: a C string, or in C++ any string. */
#define GPUPROF_SCOPE_DYNAMIC(...)                                   \
  GPUPROF_DETAIL_QUIET_BEGIN                                         \
  GPUPROF_DETAIL_SCOPE_DYNAMIC(GPUPROF_DETAIL_UNIQUE, (__VA_ARGS__)) \
  GPUPROF_DETAIL_QUIET_END

/* A scope named after the enclosing function. */
#define GPUPROF_FUNCTION() GPUPROF_SCOPE(__func__)

/* One sample of a value that changes over time. */
#define GPUPROF_COUNTER(name, ...) GPUPROF_DETAIL_COUNTER(name, (__VA_ARGS__))

/* An instant. */
#define GPUPROF_MARK(name) GPUPROF_DETAIL_MARK(name)

/* The boundary between two iterations. */
#define GPUPROF_STEP() GPUPROF_DETAIL_STEP()

#endif /* GPUPROF_GPUPROF_H_ */
