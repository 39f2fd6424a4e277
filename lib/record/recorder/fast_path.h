// The inline fast path, which appends an event to the calling thread's queue
// and falls back on slow_path.h if the queue is not ready for the event.
#ifndef GPUPROF_LIB_RECORD_RECORDER_FAST_PATH_H_
#define GPUPROF_LIB_RECORD_RECORDER_FAST_PATH_H_

#include <cstdint>

#include "common/clock/ticks.h"
#include "record/recorder/slow_path.h"
#include "record/recorder/thread_queue.h"

namespace gpuprof::recorder {

// `queue` is ThreadState::fast_queue. Returns the same as RecordSlowly: the
// handle of the innermost open scope, or zero if the event is not recorded.
template <SlotKind kKind>
[[gnu::always_inline]] inline uint64_t RecordIn(ThreadQueue* queue,
                                                common::Ticks now, uint32_t tag,
                                                uint64_t payload) {
  if (queue->MatchesTicksHigh(now) && queue->HasRoom()) [[likely]] {
    return queue->Put(kKind, tag, now, payload);
  }
  return RecordSlowly(tag, payload);
}

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_FAST_PATH_H_
