// The consumer's end of one ThreadQueue, on gpuprof's background (drain)
// thread: decodes the 8-byte slots, converts cycle-counter ticks to nanoseconds
// and encodes the events as the columns of a host chunk, a self-contained block
// of the trace.
//
// A range is a named interval that need not nest and may end on another thread.
// In totals-only mode a rank stores sums instead of individual events; see
// thread_totals.h.
#ifndef GPUPROF_LIB_RECORD_RECORDER_THREAD_READER_H_
#define GPUPROF_LIB_RECORD_RECORDER_THREAD_READER_H_

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/clock/tick_map.h"
#include "common/format/host_chunk.h"
#include "record/recorder/host_chunk_builder.h"
#include "record/recorder/range_table.h"
#include "record/recorder/thread_queue.h"
#include "record/recorder/thread_totals.h"

namespace gpuprof::recorder {

// HostCollector keeps one for each queue. In each pass over the queues, call
// BeginPass, and then ReadSome until pass_done(). Call FlushTo before a chunk
// is finished.
class ThreadReader {
 public:
  using OpenScope = TrackedEvent;

  ThreadReader(ThreadQueue::DrainRef queue, SlowScopeDetector& detector,
               bool totals_only);

  // Sets the end of this pass to the producer's current position.
  void BeginPass();
  [[nodiscard]] bool pass_done() const { return queue_->Reached(pass_end_); }
  // Whether the producer has released the queue, so that no events follow those
  // of this pass.
  [[nodiscard]] bool last_pass() const { return last_pass_; }

  // Translates at most one block of the queue. Returns the number of slots
  // read.
  size_t ReadSome(const common::TickMap& ticks, RangeTable& ranges,
                  HostChunkBuilder& builder);

  // Moves the events read so far into the chunk of `builder`.
  void FlushTo(HostChunkBuilder& builder);

  [[nodiscard]] uint32_t tid() const { return queue_->tid(); }
  [[nodiscard]] std::string name() const;
  // The begin events of the open scopes, outermost first.
  [[nodiscard]] absl::Span<const OpenScope> open_scopes() const {
    return absl::MakeConstSpan(open_).first(depth_);
  }

 private:
  std::array<std::string*, 4> Columns();
  size_t ColumnBytes();
  // Starts this thread's part of a chunk with the begins of its open scopes, so
  // that the chunk can be read on its own.
  void RepeatOpenScopes(HostChunkBuilder& builder);
  // Appends one event to the columns. `type` is from HostChunkBuilder::TypeOf.
  void Append(uint32_t type, int64_t time_ns, SlotKind kind, uint64_t payload);
  void Append(const format::CommEvent& comm_event, int64_t time_ns,
              HostChunkBuilder& builder);
  // Appends the few events that a chunk holds in totals-only mode: counter
  // values, marks, steps, and those that show where the thread is if it hangs
  // (see ThreadTotals::TakeEvents).
  void AppendKeptEvents(HostChunkBuilder& builder);
  // Returns the slot's time in nanoseconds, never less than the previous time.
  int64_t TimeOf(Slot slot, const common::TickMap& ticks);

  // The Translate methods remove the slots that they consume from the front of
  // `slots`. TranslateBatch is the fast loop, and may consume none.
  void TranslateOne(absl::Span<const Slot>& slots, const common::TickMap& ticks,
                    RangeTable& ranges, HostChunkBuilder& builder);
  void TranslateBatch(absl::Span<const Slot>& slots, HostChunkBuilder& builder);
  void TranslateCommEvent(absl::Span<const Slot>& slots,
                          HostChunkBuilder& builder);

  // Adds a scope begin, counter sample, mark or step.
  void AddEvent(const TrackedEvent& event, HostChunkBuilder& builder);
  // Converts the open scope at the one-based `depth` into the range `range`.
  void MoveScope(size_t depth, int64_t range, RangeTable& ranges,
                 HostChunkBuilder& builder);
  // Closes the innermost scope. `kind` is kScopeEnd or kScopeAbandon. A scope
  // that was converted into a range is stored as ending with kScopeMoved.
  void EndScope(SlotKind kind, int64_t time_ns, HostChunkBuilder& builder);

  ThreadQueue::DrainRef queue_;
  SlowScopeDetector* detector_;
  const Slot* pass_end_ = nullptr;  // Where this pass ends.
  bool last_pass_ = false;
  uint32_t ticks_high_ = 0;           // From the latest kTicksHigh slot.
  common::TickMap::Segment segment_;  // Cached from the last conversion.
  int64_t latest_ns_ = 0;             // The time of the latest event read.
  std::vector<OpenScope> open_;       // Only the first depth_ are valid.
  size_t depth_ = 0;
  // The depths of the open scopes that have been converted into ranges.
  std::vector<size_t> moved_depths_;
  int64_t latest_range_ = 0;              // The id of the range begun last.
  std::unique_ptr<ThreadTotals> totals_;  // Only in totals-only mode.

  // This thread's part of the chunk being filled.
  bool in_chunk_ = false;      // Whether the part has been started.
  int64_t delta_base_ns_ = 0;  // The time of the latest event appended.
  format::ThreadEvents events_;
  std::vector<format::CommEvent> comm_events_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_THREAD_READER_H_
