// Records one intercepted MPI call as a scope (a named, timed block on its
// thread), with the communication events that belong to it, such as a send.
// Each handler (handler.h) creates an MpiCall on its stack. This header does
// not depend on the MPI ABI.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_CALL_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_CALL_H_

#include <atomic>
#include <cstdint>

#include "record/recorder/comm_events.h"
#include "record/recorder/producer.h"
#include "record/recorder/watchers.h"

namespace gpuprof::mpi {

// StartMpi() sets both variables from the recording options. `is_disabled`
// means that the option trace leaves out MPI, and the flush interval is the
// period at which the trace is written.
inline constinit std::atomic<bool> is_disabled = false;
inline constinit std::atomic<int64_t> flush_interval_ns = 0;

inline bool ShouldRecord() {
  return recorder::WantsEvents() &&
         !is_disabled.load(std::memory_order_relaxed);
}

// A scope that is open for the lifetime of this object. `name` is the id of the
// MPI function's name in the name table (record/recorder/names.h). Use the
// object on the thread that created it.
class MpiCall {
 public:
  explicit MpiCall(uint32_t name)
      : name_(name),
        scope_(ShouldRecord() ? recorder::BeginScopeOn(*thread_, name) : 0) {}
  // For a polling call, such as MPI_Test, that has succeeded. The scope starts
  // at the time when `poll` was constructed.
  MpiCall(uint32_t name, const recorder::Poll& poll)
      : name_(name), scope_(ShouldRecord() ? poll.BeginScope(name) : 0) {}
  MpiCall(const MpiCall&) = delete;
  MpiCall& operator=(const MpiCall&) = delete;
  ~MpiCall() { recorder::EndScopeOn(*thread_, scope_); }

  [[nodiscard]] uint32_t name() const { return name_; }

  // Records an event inside this call's scope. If the scope itself was dropped,
  // the event is counted as dropped too.
  void Record(const format::CommEvent& event) const {
    if ((scope_ & ~recorder::kWatcherBits) != 0) {
      recorder::RecordCommEvent(event, *thread_);
    } else if (ShouldRecord()) {
      recorder::CountDroppedCommEvent();
    }
  }

 private:
  const recorder::ThreadState* thread_ = &recorder::ThisThread();
  uint32_t name_;
  // The recorder's handle for the scope. Zero, apart from the watcher bits, if
  // the scope is not recorded. Those bits only say which observers (watchers.h)
  // need to see its end.
  uint64_t scope_;
};

// Adds a polling call that found nothing to the thread's running totals, so
// that a busy-wait loop does not record a scope for each call.
inline void RecordEmptyPoll(uint32_t name, const recorder::Poll& poll) {
  if (ShouldRecord()) poll.RecordUnsuccessful(name);
}

}  // namespace gpuprof::mpi

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_CALL_H_
