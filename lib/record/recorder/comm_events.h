// What calls of MPI and NCCL record besides their scopes.
#ifndef GPUPROF_LIB_RECORD_RECORDER_COMM_EVENTS_H_
#define GPUPROF_LIB_RECORD_RECORDER_COMM_EVENTS_H_

#include <cstdint>

#include "common/clock/ticks.h"
#include "common/format/comm_event.h"
#include "record/recorder/fast_path.h"
#include "record/recorder/producer.h"
#include "record/recorder/slow_path.h"
#include "record/recorder/thread_state.h"

namespace gpuprof::recorder {

// BeginScope and EndScope, inline for a caller that has the thread at hand.
inline uint64_t BeginScopeOn(const ThreadState& thread, uint32_t name) {
  const common::Ticks now = common::ReadCycleCounter();
  return RecordIn<kScopeBegin>(thread.fast, now, TagOf(kScopeBegin, name), 0);
}
inline void EndScopeOn(const ThreadState& thread, uint64_t scope) {
  if (thread.fast->top() != scope) return EndScope(scope);
  thread.fast->End(common::ReadCycleCounter());
}

// For the innermost open scope, which must have been recorded. Its `name` is
// the id of one. Inline, so that the caller builds it right in the queue.
inline void RecordExchange(const format::CommEvent& exchange,
                           const ThreadState& thread = ThisThread()) {
  if (thread.fast->HasRoomFor(kCommEvent)) [[likely]] {
    thread.fast->Put(exchange);
  } else {
    RecordSlowly(FieldsOf(exchange));
  }
}
// In its place, where the scope was dropped.
void CountDroppedExchange();

// A call that may find nothing, such as MPI_Test. Those that do not are summed
// until the thread's next event, so that a loop of them fills no queue.
class Poll {
 public:
  Poll();

  void FoundNothing(uint32_t name) const;
  // Returns the handle of a scope that began when the call did.
  [[nodiscard]] uint64_t BeginScope(uint32_t name) const;

 private:
  uint32_t window_;
  common::Ticks began_ = {};
};

// Records this thread's sums now.
void FlushPolls();

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_COMM_EVENTS_H_
