// Runs CUPTI calls on a dedicated thread, so that the caller can time out. Some
// CUPTI versions deadlock when an activity kind is disabled, and subscribing
// can take 15 s while the GPU is busy.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_THREAD_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_THREAD_H_

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/functional/function_ref.h"
#include "record/recorder/internal_thread.h"

namespace gpuprof::cupti {

// Tasks run in order. A task that times out may outlive this object, so it must
// own everything that it uses. Not thread-safe.
class CuptiThread {
 public:
  using Task = std::function<void()>;

  CuptiThread();
  CuptiThread(const CuptiThread&) = delete;
  CuptiThread& operator=(const CuptiThread&) = delete;
  // Joins the thread if it is idle. Otherwise the thread finishes its tasks in
  // the background.
  ~CuptiThread();

  // Returns whether the task finished within the timeout. Calls `while_waiting`
  // every few milliseconds until then.
  bool Run(
      Task task, int64_t timeout_ns,
      absl::FunctionRef<void()> while_waiting = [] {});
  // Like Run, for a caller on one of the program's threads. Inside CUDA or a
  // library's constructor, that thread may hold a lock that the task needs. In
  // those two cases the caller runs the task itself, without a timeout.
  bool RunFromAppThread(Task task, int64_t timeout_ns);

  // Whether any CuptiThread in the process has an unfinished task.
  static bool AnyIsBusy();

 private:
  struct Queue;

  std::shared_ptr<Queue> queue_;
  recorder::InternalThread thread_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_THREAD_H_
