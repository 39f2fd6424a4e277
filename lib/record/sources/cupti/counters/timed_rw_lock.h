// A reader-writer lock with a timeout. A kernel measurement holds it
// exclusively to keep other launches out, because the range profiler would
// measure and replay them too. See kernel_metrics.cc.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_TIMED_RW_LOCK_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_TIMED_RW_LOCK_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace gpuprof::cupti {

class TimedRwLock {
 public:
  enum class Mode : uint8_t { kUnlocked, kShared, kExclusive };

  // Returns `mode` once the lock is acquired, or kUnlocked on a timeout.
  Mode Lock(Mode mode, std::chrono::seconds timeout) {
    std::unique_lock lock(mutex_);
    const auto deadline = std::chrono::system_clock::now() + timeout;
    const auto is_available = [&] {
      return !is_exclusive_ && (mode == Mode::kShared || holders_ == 0);
    };
    if (!cv_.wait_until(lock, deadline, is_available)) return Mode::kUnlocked;
    is_exclusive_ = mode == Mode::kExclusive;
    ++holders_;
    return mode;
  }

  // `mode` is what Lock returned.
  void Unlock(Mode mode) {
    if (mode == Mode::kUnlocked) return;
    const std::scoped_lock lock(mutex_);
    if (mode == Mode::kExclusive) is_exclusive_ = false;
    --holders_;
    cv_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable cv_;
  int holders_ = 0;
  bool is_exclusive_ = false;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_TIMED_RW_LOCK_H_
