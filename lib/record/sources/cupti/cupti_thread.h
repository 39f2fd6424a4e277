// Makes CUPTI calls on a thread of their own, so that whoever waits for them
// can give up. Some versions deadlock when a kind is disabled, and a
// subscription can take 15 s beside a busy GPU.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_THREAD_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_THREAD_H_

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/functional/function_ref.h"
#include "record/recorder/own_thread.h"

namespace gpuprof::cupti {

// Tasks run in order. One may outlive this object, and so has to own what it
// uses. One caller at a time.
class CuptiThread {
 public:
  using Task = std::function<void()>;

  CuptiThread();
  CuptiThread(const CuptiThread&) = delete;
  CuptiThread& operator=(const CuptiThread&) = delete;
  // Leaves the thread to finish its tasks, if it has any.
  ~CuptiThread();

  // Returns whether the task ended in time. It calls `meanwhile` every few
  // milliseconds while it waits.
  bool Run(
      Task task, int64_t timeout_ns,
      absl::FunctionRef<void()> meanwhile = [] {});
  // The same for a thread of the program. If that thread holds a lock that the
  // task needs, in cuInit or in a library's constructor, it runs the task
  // itself.
  bool RunForProgram(Task task, int64_t timeout_ns);

  // Whether any such thread of the process has a task.
  static bool AnyIsBusy();

 private:
  struct Queue;

  std::shared_ptr<Queue> queue_;
  recorder::OwnThread thread_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_THREAD_H_
