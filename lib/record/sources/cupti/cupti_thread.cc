// A worker thread with a task queue, on which gpuprof makes the CUPTI calls
// that can block or deadlock. The caller waits for each task with a timeout,
// and so can go on if CUPTI never returns.
#include "record/sources/cupti/cupti_thread.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

#include "common/clock/ticks.h"
#include "record/sources/cupti/cupti_source.h"

namespace gpuprof::cupti {
namespace {

constinit std::atomic<int> unfinished_tasks = 0;

// CUPTI loads libraries, and so needs the dynamic loader's lock. If a probe
// thread cannot get that lock, the current thread is assumed to hold it, inside
// dlopen.
bool IsLoaderLockFree() {
  constexpr int64_t kTimeoutNs = 200'000'000;
  return recorder::InternalThread("probe",
                                  [] { dlclose(dlopen(nullptr, RTLD_LAZY)); })
      .WaitFor(kTimeoutNs);
}

}  // namespace

struct CuptiThread::Queue {
  void RunTasks() {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return closed || !tasks.empty(); });
      if (tasks.empty()) return;
      Task task = std::move(tasks.front());
      lock.unlock();
      try {
        task();
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
        // Out of memory. The task's result stays at its initial failure.
      }
      task = nullptr;
      lock.lock();
      tasks.pop_front();
      --unfinished_tasks;
      changed.notify_all();
    }
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Task> tasks;  // The front task is running.
  bool closed = false;
};

CuptiThread::CuptiThread()
    : queue_(std::make_shared<Queue>()),
      thread_("cupti", [queue = queue_] { queue->RunTasks(); }) {}

CuptiThread::~CuptiThread() {
  std::unique_lock lock(queue_->mutex);
  queue_->closed = true;
  const bool idle = queue_->tasks.empty();
  queue_->changed.notify_all();
  lock.unlock();
  if (idle) thread_.Join();
}

// Tasks run in order, and no other thread adds one while Run waits, so an empty
// queue means that the task has finished.
bool CuptiThread::Run(Task task, int64_t timeout_ns,
                      absl::FunctionRef<void()> while_waiting) {
  constexpr int64_t kSliceNs = 2'000'000;
  const int64_t deadline_ns = common::NowNs() + timeout_ns;
  std::unique_lock lock(queue_->mutex);
  queue_->tasks.push_back(std::move(task));
  ++unfinished_tasks;
  queue_->changed.notify_all();
  while (true) {
    const int64_t remaining_ns = deadline_ns - common::NowNs();
    const std::chrono::nanoseconds slice(std::min(remaining_ns, kSliceNs));
    if (queue_->changed.wait_for(lock, slice,
                                 [this] { return queue_->tasks.empty(); })) {
      return true;
    }
    if (remaining_ns <= kSliceNs) return false;
    lock.unlock();
    while_waiting();
    lock.lock();
  }
}

bool CuptiThread::RunFromAppThread(Task task, int64_t timeout_ns) {
  if (CalledFromCuda::current() == Caller::kProgram && IsLoaderLockFree()) {
    return Run(std::move(task), timeout_ns);
  }
  task();
  return true;
}

bool CuptiThread::AnyIsBusy() { return unfinished_tasks > 0; }

}  // namespace gpuprof::cupti
