// The inline fast path, which appends an event to the calling thread's queue
// and falls back on slow_path.h if the queue is not ready for the event.
#ifndef GPUPROF_LIB_RECORD_RECORDER_FAST_PATH_H_
#define GPUPROF_LIB_RECORD_RECORDER_FAST_PATH_H_

#include <cstdint>

#include "common/clock/ticks.h"
#include "record/recorder/slow_path.h"
#include "record/recorder/thread_queue.h"

namespace gpuprof::recorder {

// `queue` is ThreadState::fast_queue. `tag` is TagOf(kKind, name id), and
// `payload` is the value, or the id of a range (an interval that need not
// nest), for the kinds that have one. For a scope begin, returns the handle
// with which to end the scope. Returns zero if the event is not recorded.
template <SlotKind kKind>
[[gnu::always_inline]] inline uint64_t RecordIn(ThreadQueue* queue,
                                                common::Ticks now, uint32_t tag,
                                                uint64_t payload) {
  // The queue stores only the low 32 bits of each timestamp, so the high 32
  // bits must equal the high bits that the queue stored last. The test also
  // fails once recording has stopped, and if the thread has no usable queue.
  if (queue->MatchesTicksHigh(now) && queue->HasRoom()) [[likely]] {
    return queue->Put(kKind, tag, now, payload);
  }
  return RecordSlowly(tag, payload);
}

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_FAST_PATH_H_
