// Drains the queues of all program threads, converts their events into host
// chunks and passes the chunks to the TraceWriter. A host chunk is a
// self-contained block of the trace that holds scopes, counters, marks and
// ranges (intervals that need not nest). One Drain call is a "pass".
#ifndef GPUPROF_LIB_RECORD_RECORDER_HOST_COLLECTOR_H_
#define GPUPROF_LIB_RECORD_RECORDER_HOST_COLLECTOR_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "common/clock/tick_map.h"
#include "record/recorder/host_chunk_builder.h"
#include "record/recorder/range_table.h"
#include "record/recorder/thread_reader.h"
#include "record/recorder/trace_writer.h"

namespace gpuprof::recorder {

// Recording creates one for each window, the period from start() to stop().
// After construction only the drain thread, the Recording's background thread,
// uses it.
class HostCollector {
 public:
  // Must be constructed before the window opens. `cycle_counter` says whether
  // events are stamped with the cycle counter or with the system clock.
  HostCollector(uint32_t window, bool cycle_counter, TraceWriter& writer,
                SlowScopeDetector& detector);
  HostCollector(const HostCollector&) = delete;
  HostCollector& operator=(const HostCollector&) = delete;
  // Must be destroyed after the window closes.
  ~HostCollector();

  // Reads all events that are queued now, and writes chunks as they fill.
  // Returns true if there was enough activity to drain again soon.
  bool Drain();

  [[nodiscard]] bool has_events() const { return builder_->has_events(); }

  // Writes the events drained so far as a chunk, even if there are none.
  void WriteChunk();

  // Makes history() include the chunks that are written from now on. The
  // history tells in which scopes a thread was at a recent time.
  void KeepHistory() { builder_->keeps_history = true; }
  [[nodiscard]] const ScopeHistory& history() const { return history_; }

  // These three methods use the open scopes and ranges as of the latest Drain.
  [[nodiscard]] bool has_open_scopes() const;
  void CheckForSlowOpenScopes();
  void Describe(format::LiveStatus& status) const;

 private:
  void WriteChunkIfFull();

  uint32_t window_;
  bool cycle_counter_;
  TraceWriter& writer_;
  SlowScopeDetector& detector_;
  common::TickMap tick_map_;
  int64_t drained_ns_ = 0;  // When the latest Drain began.
  std::vector<ThreadReader> readers_;
  RangeTable ranges_;
  ScopeHistory history_;
  std::unique_ptr<HostChunkBuilder> builder_ =
      std::make_unique<HostChunkBuilder>();
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_HOST_COLLECTOR_H_
