// The interface that libgpuprof_os.so exports to libgpuprof.so: a log of the
// libc calls that took longer than a threshold.
#ifndef GPUPROF_LIB_RECORD_PRELOAD_OS_LOG_H_
#define GPUPROF_LIB_RECORD_PRELOAD_OS_LOG_H_

// NOLINTBEGIN(modernize-*): this is C.
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  // A string literal.
  const char* name;
  // On CLOCK_MONOTONIC.
  int64_t start_ns;
  int64_t duration_ns;
  uint32_t tid;
} GpuprofOsCall;

#pragma GCC visibility push(default)
// Only one thread at a time may call the next three functions.
//
// Empties the log and starts logging calls that take at least `threshold_ns`. A
// negative threshold stops logging, and keeps what was logged.
void gpuprof_os_set_threshold(int64_t threshold_ns);
// Moves the oldest entry to `call`. Returns false if there is none.
bool gpuprof_os_take(GpuprofOsCall* call);
// Returns and resets the number of calls dropped because the log was full.
uint64_t gpuprof_os_take_dropped(void);

// Sets whether this thread's calls are ignored, and returns the old setting.
bool gpuprof_os_ignore_this_thread(bool ignore);
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)

#endif  // GPUPROF_LIB_RECORD_PRELOAD_OS_LOG_H_
