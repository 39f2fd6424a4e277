// A fixed-size thread pool, on which ReadJob reads trace files. Tasks start in
// the order of submission. The threads are reused because a job can have
// thousands of small traces, and a new thread for each would end before the
// operating system has moved it to a free core.
#ifndef GPUPROF_LIB_READER_JOB_WORKER_POOL_H_
#define GPUPROF_LIB_READER_JOB_WORKER_POOL_H_

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <future>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace gpuprof::reader {

// The destructor waits for the submitted tasks.
template <typename Result>
class WorkerPool {
 public:
  explicit WorkerPool(size_t threads) {
    try {
      while (workers_.size() < threads) {
        workers_.emplace_back(
            [this](const std::stop_token& stop) { Work(stop); });
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // The limit on threads has been reached, as can happen on a busy login
      // node. Continue with the threads that did start.
    }
  }

  // A pool without threads runs the task at once, on the caller's thread.
  std::future<Result> Submit(std::packaged_task<Result()> task) {
    std::future<Result> result = task.get_future();
    if (workers_.empty()) {
      task();
    } else {
      const std::scoped_lock lock(mutex_);
      tasks_.push_back(std::move(task));
      submitted_.notify_one();
    }
    return result;
  }

 private:
  void Work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (submitted_.wait(lock, stop, [this] { return !tasks_.empty(); })) {
      std::packaged_task<Result()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any submitted_;
  std::deque<std::packaged_task<Result()>> tasks_;
  // Declared last, so that the threads end before what they use is destroyed.
  std::vector<std::jthread> workers_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_JOB_WORKER_POOL_H_
