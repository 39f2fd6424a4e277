// What libgpuprof_os.so offers to libgpuprof.so: the calls that took long.
#ifndef GPUPROF_LIB_RECORD_PRELOAD_OS_LOG_H_
#define GPUPROF_LIB_RECORD_PRELOAD_OS_LOG_H_

// NOLINTBEGIN(modernize-*): this is C.
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  const char* name;
  int64_t start_ns;
  int64_t duration_ns;
  uint32_t tid;
} GpuprofOsCall;

#pragma GCC visibility push(default)
// These three have one caller at a time. A threshold below zero ends the log.
void gpuprof_os_log_from(int64_t threshold_ns);
bool gpuprof_os_take(GpuprofOsCall* call);
// Those that found the log full, since the last time.
uint64_t gpuprof_os_take_dropped(void);

// Returns whether it was ignored before.
bool gpuprof_os_ignore_this_thread(bool ignore);
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)

#endif  // GPUPROF_LIB_RECORD_PRELOAD_OS_LOG_H_
