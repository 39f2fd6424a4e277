// Handles the events that the fast path cannot: creates or grows the thread's
// queue, blocks or counts a drop when memory is full, and notifies the
// watchers. slow_path.cc also defines the related functions of producer.h.
//
// A window is one period of recording, from start() to stop(). The drain thread
// is gpuprof's background thread, which moves events from the threads' queues
// into the trace. A watcher observes events as they happen (watchers.h). A
// handle identifies an open scope by its position in the queue
// (ThreadQueue::top), or by a span id for a scope that need not nest
// (pushed_scopes.h). A range is a named interval that need not nest and may end
// on another thread.
#ifndef GPUPROF_LIB_RECORD_RECORDER_SLOW_PATH_H_
#define GPUPROF_LIB_RECORD_RECORDER_SLOW_PATH_H_

#include <cstdint>

#include "common/clock/ticks.h"
#include "common/format/comm_event.h"
#include "record/recorder/arguments.h"
#include "record/recorder/producer.h"

namespace gpuprof::recorder {

// Call before opening a window.
void ApplySettings(const ProducerSettings& settings);

// Records one event; see thread_queue.h for `tag`. For a scope begin, returns
// the scope's handle. Returns zero if the event is neither recorded nor
// watched.
uint64_t RecordSlowly(uint32_t tag, uint64_t payload);
// The same, for a kScopeBegin, kRangeBegin or kMark with named arguments.
uint64_t RecordSlowly(uint32_t tag, uint64_t payload, const PreparedArgs& args);
// Like RecordSlowly, but with a timestamp taken earlier by ReadEventClock.
uint64_t RecordSlowlyAt(uint32_t tag, common::Ticks time);

// Attaches `event` to the innermost open scope.
void RecordSlowly(const format::CommEvent& event);
// Ends any scope that the fast path cannot. The cycle count is passed as two
// halves so that the fast path needs no instructions to combine them.
void EndScopeThroughTls(uint64_t handle, uint32_t low, uint32_t high);
// Like EndScopeThroughTls, for a handle that is known to be a position in the
// thread's queue and not a span.
void EndScopeInQueue(uint64_t handle, common::Ticks cycles);

// Counts an event whose name did not fit in the name table.
void CountNameOverflow();
// Counts an event whose arguments were over a limit.
void CountLostArgument();

// Reads the clock that stamps this window's events: the cycle counter, or the
// system clock in nanoseconds.
common::Ticks ReadEventClock();

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_SLOW_PATH_H_
