// Encodes the events of one thread: decodes the 8-byte slots of its queue,
// converts cycle-counter ticks to nanoseconds and appends the events to the
// columns of a host chunk, a self-contained block of the trace.
//
// A range is a named interval that need not nest and may end on another thread.
// A summary stores sums instead of individual events; see thread_totals.h.
#ifndef GPUPROF_LIB_RECORD_ENCODER_THREAD_ENCODER_H_
#define GPUPROF_LIB_RECORD_ENCODER_THREAD_ENCODER_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/clock/tick_map.h"
#include "common/format/host_chunk.h"
#include "record/encoder/host_chunk_builder.h"
#include "record/encoder/last_step.h"
#include "record/encoder/range_table.h"
#include "record/encoder/slots.h"
#include "record/encoder/thread_totals.h"

namespace gpuprof::recorder {

// Identifies a thread in a chunk.
struct ThreadInfo {
  void Serialize(ByteArchive& archive) { archive(tid, serial, name); }

  uint32_t tid = 0;
  uint32_t serial = 0;  // Of the thread's queue. Unlike `tid`, it is unique.
  std::string name;
  bool exited = false;
  int64_t last_step_end_ns = 0;  // Zero unless the last step has ended.
};

// Adds `events`, which are in time order, as one thread of a summary's chunk.
void AddSummaryThread(const ThreadInfo& thread,
                      absl::Span<const KeptEvents::Event> events,
                      HostChunkBuilder& builder);

// HostEncoder keeps one for each thread. Call FlushTo before a chunk is
// finished.
class ThreadEncoder {
 public:
  using OpenScope = TrackedEvent;

  // `check` must outlive the encoder.
  ThreadEncoder(const SlowScopeCheck& check, bool totals_only);

  // Encodes `slots`, which are whole events from one block of the queue.
  void Encode(absl::Span<const Slot> slots, const common::TickMap& ticks,
              RangeTable& ranges, HostChunkBuilder& builder);

  // Moves the events encoded so far into the chunk of `builder`. For a summary,
  // also returns them, without those of OpenEvents().
  KeptEvents FlushTo(HostChunkBuilder& builder);

  // Call before the last FlushTo. `stop_ns` is when the program stopped
  // recording, if it did so while the thread was alive.
  void EndLastStep(std::optional<int64_t> stop_ns, HostChunkBuilder& builder);

  // These two are only for a summary; see ThreadTotals.
  void TrackPaths(ScopePaths& paths) {
    totals_->TrackPaths(paths, info.tid, open_scopes(), latest_ns_);
  }
  [[nodiscard]] std::vector<KeptEvents::Event> OpenEvents() const {
    return totals_->OpenEvents(open_scopes());
  }

  // The state after FlushTo. Returns false if the loaded state is invalid.
  bool Serialize(ByteArchive& archive);

  ThreadInfo info;
  // The time of the latest event.
  [[nodiscard]] int64_t latest_ns() const { return latest_ns_; }
  // The begin events of the open scopes, outermost first.
  [[nodiscard]] absl::Span<const OpenScope> open_scopes() const {
    return absl::MakeConstSpan(open_).first(depth_);
  }

 private:
  class Batch;

  std::array<std::string*, 6> Columns();
  size_t ColumnBytes();
  // Starts this thread's part of a chunk with the begins of its open scopes, so
  // that the chunk can be read on its own.
  void RepeatOpenScopes(HostChunkBuilder& builder);
  // Appends one event to the columns. `type` is from HostChunkBuilder::TypeOf.
  void Append(uint32_t type, int64_t time_ns, SlotKind kind, uint64_t payload);
  void Append(const format::CommEvent& comm_event, int64_t time_ns,
              HostChunkBuilder& builder);
  void Append(ArgumentSlots arguments, HostChunkBuilder& builder);
  // Remembers the arguments of the open scope `open_[index]`.
  void KeepArguments(size_t index, ArgumentSlots arguments) {
    if (index >= arguments_.size()) arguments_.resize(index + 1);
    arguments_[index].assign(arguments.begin(), arguments.end());
    open_[index].has_arguments = 1;
  }
  [[nodiscard]] ArgumentSlots ArgumentsOf(size_t index) const {
    return open_[index].has_arguments != 0 && index < arguments_.size()
               ? arguments_[index]
               : ArgumentSlots();
  }
  // Returns the slot's time in nanoseconds, never less than the previous time.
  int64_t TimeOf(Slot slot, const common::TickMap& ticks);

  // The Translate methods remove the slots that they consume from the front of
  // `slots`. TranslateBatch is the fast loop (thread_encoder_batch.cc), and may
  // consume none.
  void TranslateOne(absl::Span<const Slot>& slots, const common::TickMap& ticks,
                    RangeTable& ranges, HostChunkBuilder& builder);
  void TranslateBatch(absl::Span<const Slot>& slots, HostChunkBuilder& builder);
  void TranslateCommEvent(absl::Span<const Slot>& slots,
                          HostChunkBuilder& builder);
  void TranslateArguments(absl::Span<const Slot>& slots, RangeTable& ranges,
                          HostChunkBuilder& builder);

  // Adds a scope begin, counter sample, mark or step.
  void AddEvent(const TrackedEvent& event, HostChunkBuilder& builder);
  // Converts the open scope at the one-based `depth` into the range `range`.
  void MoveScope(size_t depth, int64_t range, RangeTable& ranges,
                 HostChunkBuilder& builder);
  // Closes the innermost scope. `kind` is kScopeEnd or kScopeAbandon. A scope
  // that was converted into a range is stored as ending with kScopeMoved.
  void EndScope(SlotKind kind, int64_t time_ns, HostChunkBuilder& builder);

  const SlowScopeCheck* check_;
  uint32_t ticks_high_ = 0;           // From the latest kTicksHigh slot.
  common::TickMap::Segment segment_;  // Cached from the last conversion.
  int64_t latest_ns_ = 0;             // The time of the latest event read.
  std::vector<OpenScope> open_;       // Only the first depth_ are valid.
  size_t depth_ = 0;
  // Indexed like open_, and valid where a scope has_arguments.
  std::vector<std::vector<Slot>> arguments_;
  LastStep last_step_;
  uint64_t bytes_at_step_ = 0;  // HostChunkBuilder::earlier_bytes at its mark.
  // The depths of the open scopes that have been converted into ranges.
  std::vector<size_t> moved_depths_;
  int64_t latest_range_ = 0;              // The id of the range begun last.
  std::unique_ptr<ThreadTotals> totals_;  // Only for a summary.

  // This thread's part of the chunk being filled.
  bool in_chunk_ = false;      // Whether the part has been started.
  int64_t delta_base_ns_ = 0;  // The time of the latest event appended.
  format::ThreadEvents events_;
  std::vector<format::CommEvent> comm_events_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_THREAD_ENCODER_H_
