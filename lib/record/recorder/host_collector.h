// Drains the queues of all program threads, and passes their events to each
// trace of the window, the period from start() to stop(). A trace encodes them
// as host chunks: self-contained blocks that hold scopes, counters, marks and
// ranges (intervals that need not nest). One Drain call is a "pass".
#ifndef GPUPROF_LIB_RECORD_RECORDER_HOST_COLLECTOR_H_
#define GPUPROF_LIB_RECORD_RECORDER_HOST_COLLECTOR_H_

#include <cstdint>
#include <list>
#include <vector>

#include "common/clock/tick_map.h"
#include "common/format/control.h"
#include "record/recorder/slow_scope_detector.h"
#include "record/recorder/thread_queue.h"
#include "record/recorder/window_trace.h"

namespace gpuprof::recorder {

// Recording creates one for each window. After construction only the drain
// thread, the Recording's background thread, uses it.
class HostCollector {
 public:
  // Must be constructed before the window opens. `cycle_counter` says whether
  // events are stamped with the cycle counter or with the system clock.
  HostCollector(uint32_t window, bool cycle_counter,
                std::list<WindowTrace>& traces);
  HostCollector(const HostCollector&) = delete;
  HostCollector& operator=(const HostCollector&) = delete;
  // Must be destroyed after the window closes.
  ~HostCollector();

  // Reads all events that are queued now, and writes chunks as they fill.
  // Returns true if there was enough activity to drain again soon.
  bool Drain();

  // Writes the events drained so far as a chunk, even if there are none. The
  // chunk may omit ranges that merely stayed open, unless `list_all_ranges`.
  void WriteChunk(WindowTrace& trace, bool list_all_ranges = false);

  // These three methods use the open scopes and ranges as of the latest Drain.
  [[nodiscard]] bool has_open_scopes() const;
  void CheckOpenScopes(SlowScopeDetector& detector) const;
  void Describe(format::LiveStatus& status) const;

 private:
  struct Queue {
    [[nodiscard]] bool pass_done() const { return queue->Reached(pass_end); }

    ThreadQueue::DrainRef queue;
    const Slot* pass_end = nullptr;  // Where the current pass ends.
    // The producer has released the queue, so no events follow this pass.
    bool is_last_pass = false;
  };

  // Encodes at most one block of the queue. Returns the number of slots read.
  size_t ReadSome(Queue& queue);
  void RemoveQueue(ThreadQueue& queue);
  // Numbers the block that was just added to `read_blocks_`.
  void NumberLastReadBlock();
  void WriteFullChunks();
  // Frees the blocks whose events every trace has put into a chunk.
  void FreeSavedBlocks();
  void DescribeQueues(WindowTrace& trace, Checkpoint& checkpoint) const;
  // All traces have the same threads and open scopes, so any encoder will do.
  [[nodiscard]] const HostEncoder& encoder() const {
    return traces_.front().host();
  }

  uint32_t window_;
  bool cycle_counter_;
  std::list<WindowTrace>& traces_;
  // Measured when the window began, before the current pass, and in it.
  common::TickPair first_ticks_;
  common::TickPair previous_ticks_ = first_ticks_;
  common::TickPair latest_ticks_ = first_ticks_;
  common::TickMap tick_map_;
  int64_t drained_ns_ = 0;  // When the latest Drain began.
  std::vector<Queue> queues_;
  // The blocks that have been read, but that a recovery would still need.
  ThreadQueue::ReadBlocks read_blocks_;
  uint64_t blocks_read_ = 0;
  format::Losses drops_taken_;  // By TakeDropCounts, in this window.
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_HOST_COLLECTOR_H_
