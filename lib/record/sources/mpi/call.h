// One call of MPI, while it runs.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_CALL_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_CALL_H_

#include <atomic>
#include <cstdint>

#include "record/recorder/comm_events.h"
#include "record/recorder/producer.h"
#include "record/recorder/watchers.h"

namespace gpuprof::mpi {

// Both are set by the options.
inline constinit std::atomic<bool> switched_off = false;
inline constinit std::atomic<int64_t> flush_interval_ns = 0;

inline bool WantsCalls() {
  return recorder::WantsEvents() &&
         !switched_off.load(std::memory_order_relaxed);
}

class Call {
 public:
  explicit Call(uint32_t name)
      : name_(name),
        scope_(WantsCalls() ? recorder::BeginScopeOn(*thread_, name) : 0) {}
  // For a poll that has found something.
  Call(uint32_t name, const recorder::Poll& poll)
      : name_(name), scope_(WantsCalls() ? poll.BeginScope(name) : 0) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { recorder::EndScopeOn(*thread_, scope_); }

  [[nodiscard]] uint32_t name() const { return name_; }

  void Note(const format::CommEvent& exchange) const {
    if ((scope_ & ~recorder::kWatcherMarks) != 0) {
      recorder::RecordExchange(exchange, *thread_);
    } else if (WantsCalls()) {
      recorder::CountDroppedExchange();
    }
  }

 private:
  const recorder::ThreadState* thread_ = &recorder::ThisThread();
  uint32_t name_;
  uint64_t scope_;
};

inline void NoteEmptyPoll(uint32_t name, const recorder::Poll& poll) {
  if (WantsCalls()) poll.FoundNothing(name);
}

}  // namespace gpuprof::mpi

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_CALL_H_
