// What producer.cc falls back on: it gives a thread its queue, waits for room
// or counts the drop, and tells the watchers. slow_path.cc also defines the
// functions of producer.h that do so.
#ifndef GPUPROF_LIB_RECORD_RECORDER_SLOW_PATH_H_
#define GPUPROF_LIB_RECORD_RECORDER_SLOW_PATH_H_

#include <cstdint>

#include "common/clock/ticks.h"
#include "common/format/comm_event.h"
#include "record/recorder/producer.h"

namespace gpuprof::recorder {

void ApplySettings(const ProducerSettings& settings);

// Returns zero if the event is neither recorded nor watched.
uint64_t RecordSlowly(uint32_t tag, uint64_t payload);
// The same, for an event that happened a moment ago.
uint64_t RecordSlowlyAt(uint32_t tag, common::Ticks time);
void RecordSlowly(const format::CommEvent& exchange);
// It takes the ticks in halves, or the fast path would pack them for it.
void EndScopeThroughTls(uint64_t handle, uint32_t low, uint32_t high);
// The same, for a handle that is certainly a place in the thread's queue.
void EndScopeInQueue(uint64_t handle, common::Ticks cycles);

void CountNameOverflow();

// That which this window's events are stamped by.
common::Ticks ReadEventClock();

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_SLOW_PATH_H_
