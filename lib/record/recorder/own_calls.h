// Keeps gpuprof's own calls of the C library out of the program's.
#ifndef GPUPROF_LIB_RECORD_RECORDER_OWN_CALLS_H_
#define GPUPROF_LIB_RECORD_RECORDER_OWN_CALLS_H_

#include "record/preload/os_log.h"

// Null unless libgpuprof_os.so is there.
#pragma weak gpuprof_os_ignore_this_thread

namespace gpuprof::recorder {

// While it lives, this thread's are not recorded.
class OwnCalls {
 public:
  OwnCalls() : before_(Ignore(true)) {}
  OwnCalls(const OwnCalls&) = delete;
  OwnCalls& operator=(const OwnCalls&) = delete;
  ~OwnCalls() { Ignore(before_); }

 private:
  static bool Ignore(bool ignore) {
    return gpuprof_os_ignore_this_thread != nullptr &&
           gpuprof_os_ignore_this_thread(ignore);
  }

  bool before_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_OWN_CALLS_H_
