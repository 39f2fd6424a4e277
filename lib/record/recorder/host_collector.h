// Drains all threads' queues into host chunks.
#ifndef GPUPROF_LIB_RECORD_RECORDER_HOST_COLLECTOR_H_
#define GPUPROF_LIB_RECORD_RECORDER_HOST_COLLECTOR_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "common/clock/tick_map.h"
#include "record/recorder/host_chunk_builder.h"
#include "record/recorder/range_table.h"
#include "record/recorder/thread_track.h"
#include "record/recorder/trace_writer.h"

namespace gpuprof::recorder {

class HostCollector {
 public:
  // Construct it before the window opens.
  HostCollector(uint32_t window, bool cycle_counter, TraceWriter& writer,
                SlowScopes& slow);
  HostCollector(const HostCollector&) = delete;
  HostCollector& operator=(const HostCollector&) = delete;
  // Destroy it after the window closes.
  ~HostCollector();

  // Reads all that is queued now, writing chunks as they fill. Returns whether
  // there was enough to be worth another look soon.
  bool Drain();

  [[nodiscard]] bool has_events() const { return draft_->has_events(); }

  // Writes a chunk of what has been drained, even if that is nothing.
  void WriteChunk();

  // From now on, history() has the chunks that are written.
  void KeepHistory() { draft_->keeps_history = true; }
  [[nodiscard]] const ScopeHistory& history() const { return history_; }

  // All three go by the latest Drain.
  [[nodiscard]] bool has_open_scopes() const;
  void LookForSlowOpenScopes();
  void Describe(format::LiveStatus& status) const;

 private:
  void WriteChunkIfFull();

  uint32_t window_;
  bool cycle_counter_;
  TraceWriter& writer_;
  SlowScopes& slow_;
  common::TickMap ticks_;
  int64_t drained_ns_ = 0;  // When the latest Drain began.
  std::vector<ThreadTrack> tracks_;
  RangeTable ranges_;
  ScopeHistory history_;
  std::unique_ptr<HostChunkBuilder> draft_ = std::make_unique<HostChunkBuilder>();
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_HOST_COLLECTOR_H_
