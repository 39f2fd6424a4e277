// The recording functions for the MPI and NCCL wrappers. A wrapped call records
// a scope, and inside it CommEvents that describe its messages or collective.
// The events go into the calling thread's queue (thread_queue.h). A scope's
// handle is the value that its begin returns and its end takes.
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

// Inline versions of BeginScope and EndScope, for a caller that has already
// looked up its ThreadState.
inline uint64_t BeginScopeOn(const ThreadState& thread, uint32_t name) {
  const common::Ticks now = common::ReadCycleCounter();
  return RecordIn<kScopeBegin>(thread.fast_queue, now, TagOf(kScopeBegin, name),
                               0);
}
inline void EndScopeOn(const ThreadState& thread, uint64_t scope) {
  if (scope == 0 || thread.fast_queue->top() != scope) return EndScope(scope);
  thread.fast_queue->End(common::ReadCycleCounter());
}

// Attaches `event` to the innermost open scope, whose begin must have returned
// a non-zero handle. `event.name` is an id from InternName. The function is
// inline so that the compiler constructs the event directly in the queue.
inline void RecordCommEvent(const format::CommEvent& event,
                            const ThreadState& thread = ThisThread()) {
  if (thread.fast_queue->HasRoomFor(kCommEventSlots)) [[likely]] {
    thread.fast_queue->Put(event);
  } else {
    RecordSlowly(FieldsOf(event));
  }
}
// Call this instead of RecordCommEvent if the enclosing scope was dropped.
void CountDroppedCommEvent();

// Times one polling call, such as MPI_Test. Unsuccessful polls, which found
// nothing complete, are only summed until the thread's next event, so that a
// busy-wait loop does not fill the queue. Construct the object just before the
// call.
class Poll {
 public:
  Poll();

  // Adds an unsuccessful poll of the function `name` to the thread's sums.
  void RecordUnsuccessful(uint32_t name) const;
  // For a successful poll: begins a scope, backdated to the construction of
  // this object, and returns the scope's handle.
  [[nodiscard]] uint64_t BeginScope(uint32_t name) const;

 private:
  // The number of the window (the period from start() to stop()) that was open
  // at construction, or zero if none was.
  uint32_t window_;
  common::Ticks began_ = {};
};

// Writes the calling thread's sums of unsuccessful polls to its queue.
void FlushPolls();

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_COMM_EVENTS_H_
