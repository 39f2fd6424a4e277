// Keeps gpuprof's own blocking libc calls from being recorded as the program's
// when the option `trace` includes "os".
#ifndef GPUPROF_LIB_RECORD_RECORDER_IGNORE_OS_CALLS_H_
#define GPUPROF_LIB_RECORD_RECORDER_IGNORE_OS_CALLS_H_

#include "record/preload/os_log.h"

// The function is null unless libgpuprof_os.so is preloaded.
#pragma weak gpuprof_os_ignore_this_thread

namespace gpuprof::recorder {

// While an instance exists, the calling thread's libc calls are not recorded.
class ScopedIgnoreOsCalls {
 public:
  ScopedIgnoreOsCalls() : before_(Ignore(true)) {}
  ScopedIgnoreOsCalls(const ScopedIgnoreOsCalls&) = delete;
  ScopedIgnoreOsCalls& operator=(const ScopedIgnoreOsCalls&) = delete;
  ~ScopedIgnoreOsCalls() { Ignore(before_); }

 private:
  static bool Ignore(bool ignore) {
    return gpuprof_os_ignore_this_thread != nullptr &&
           gpuprof_os_ignore_this_thread(ignore);
  }

  bool before_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_IGNORE_OS_CALLS_H_
