// Keeps other launches out of a measurement, which would take them in and
// replay them.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_TIMED_RW_LOCK_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_TIMED_RW_LOCK_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace gpuprof::cupti {

class TimedRwLock {
 public:
  enum Pass : uint8_t { kNone, kShared, kSole };

  Pass Enter(Pass wanted, std::chrono::seconds patience) {
    std::unique_lock lock(mutex_);
    if (!free_.wait_until(
            lock, std::chrono::system_clock::now() + patience,
            [&] { return !sole_ && (wanted == kShared || inside_ == 0); })) {
      return kNone;
    }
    sole_ = wanted == kSole;
    ++inside_;
    return wanted;
  }

  void Leave(Pass pass) {
    if (pass == kNone) return;
    const std::scoped_lock lock(mutex_);
    if (pass == kSole) sole_ = false;
    --inside_;
    free_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable free_;
  int inside_ = 0;
  bool sole_ = false;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_TIMED_RW_LOCK_H_
