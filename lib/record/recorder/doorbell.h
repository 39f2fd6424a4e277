// A futex-based wake-up signal for a background thread, such as the drain
// thread, which empties the threads' event queues. Ringing takes no lock and is
// async-signal-safe.
#ifndef GPUPROF_LIB_RECORD_RECORDER_DOORBELL_H_
#define GPUPROF_LIB_RECORD_RECORDER_DOORBELL_H_

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <ctime>

namespace gpuprof::recorder {

// Any thread may ring. Only one thread may wait.
class Doorbell {
 public:
  // The number of rings so far. Read it before checking for work and pass it to
  // Wait, so that a ring in between is not missed.
  [[nodiscard]] uint32_t rings() const { return rings_.load(); }

  void Ring() {
    rings_.fetch_add(1);
    syscall(SYS_futex, &rings_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
  }

  // Rings only if the waiter is in an idle wait. Otherwise it costs one relaxed
  // load and no system call.
  void RingIfIdle() {
    if (is_idle_.load(std::memory_order_relaxed) && is_idle_.exchange(false)) {
      Ring();
    }
  }

  // Sleeps until rings() differs from `rings_seen`, or until the timeout. The
  // waiter sets `is_idle` when it has found little to do and so uses a long
  // timeout. Ring ends any wait, but RingIfIdle ends only such an idle wait.
  void Wait(uint32_t rings_seen, int64_t timeout_ns, bool is_idle) {
    is_idle_.store(is_idle);
    const timespec timeout = {timeout_ns / 1'000'000'000,
                              timeout_ns % 1'000'000'000};
    syscall(SYS_futex, &rings_, FUTEX_WAIT_PRIVATE, rings_seen, &timeout,
            nullptr, 0);
    is_idle_.store(false);
  }

 private:
  std::atomic<uint32_t> rings_ = 0;
  std::atomic<bool> is_idle_ = false;
};

// Wakes the thread that drains the thread queues and the other sources of
// records, such as CUPTI.
inline constinit Doorbell drain_doorbell;

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_DOORBELL_H_
