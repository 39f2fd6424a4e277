// Wakes the drain thread, without a lock and mostly without a system call.
#ifndef GPUPROF_LIB_RECORD_RECORDER_DOORBELL_H_
#define GPUPROF_LIB_RECORD_RECORDER_DOORBELL_H_

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <ctime>

namespace gpuprof::recorder {

class Doorbell {
 public:
  // Read this before looking for work, and pass it to Wait.
  [[nodiscard]] uint32_t rings() const { return rings_.load(); }

  void Ring() {
    rings_.fetch_add(1);
    syscall(SYS_futex, &rings_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
  }

  // Costs one load unless the drain thread has settled into a long sleep.
  void RingIfDozing() {
    if (dozing_.load(std::memory_order_relaxed) && dozing_.exchange(false)) {
      Ring();
    }
  }

  void Wait(uint32_t rings_seen, int64_t timeout_ns, bool dozing) {
    dozing_.store(dozing);
    const timespec timeout = {timeout_ns / 1'000'000'000,
                              timeout_ns % 1'000'000'000};
    syscall(SYS_futex, &rings_, FUTEX_WAIT_PRIVATE, rings_seen, &timeout,
            nullptr, 0);
    dozing_.store(false);
  }

 private:
  std::atomic<uint32_t> rings_ = 0;
  std::atomic<bool> dozing_ = false;
};

inline constinit Doorbell drain_doorbell;

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_DOORBELL_H_
