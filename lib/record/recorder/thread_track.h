// The drain thread's side of one queue: turns its slots into columns.
#ifndef GPUPROF_LIB_RECORD_RECORDER_THREAD_TRACK_H_
#define GPUPROF_LIB_RECORD_RECORDER_THREAD_TRACK_H_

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

class ThreadTrack {
 public:
  using OpenScope = TrackedEvent;

  ThreadTrack(ThreadQueue::Taken queue, SlowScopes& slow, bool totals_only);

  // Fixes how far this pass reads.
  void BeginPass();
  [[nodiscard]] bool pass_done() const { return queue_->Reached(mark_); }
  // Whether the thread will write no more after this pass.
  [[nodiscard]] bool last_pass() const { return last_pass_; }

  // Reads at most one block. Returns the number of slots.
  size_t ReadSome(const common::TickMap& ticks, RangeTable& ranges,
                  HostChunkBuilder& draft);

  // Moves the events read so far into the chunk.
  void HandOver(HostChunkBuilder& draft);

  [[nodiscard]] uint32_t tid() const { return queue_->tid(); }
  [[nodiscard]] std::string name() const;
  // Outermost first.
  [[nodiscard]] absl::Span<const OpenScope> open_scopes() const {
    return absl::MakeConstSpan(open_).first(depth_);
  }

 private:
  std::array<std::string*, 4> Columns();
  size_t ColumnBytes();
  void RepeatOpenScopes(HostChunkBuilder& draft);
  void Append(uint32_t type, int64_t time_ns, SlotKind kind, uint64_t payload);
  void Append(const format::CommEvent& exchange, int64_t time_ns,
              HostChunkBuilder& draft);
  void AppendWhatTotalsKeep(HostChunkBuilder& draft);
  int64_t TimeOf(Slot slot, const common::TickMap& ticks);

  // All three take what they translate off the front of `slots`.
  void TranslateOne(absl::Span<const Slot>& slots, const common::TickMap& ticks,
                    RangeTable& ranges, HostChunkBuilder& draft);
  void TranslateRun(absl::Span<const Slot>& slots, HostChunkBuilder& draft);
  void TranslateExchange(absl::Span<const Slot>& slots, HostChunkBuilder& draft);

  void AddEvent(const TrackedEvent& event, HostChunkBuilder& draft);
  void MoveScope(size_t depth, int64_t range, RangeTable& ranges,
                 HostChunkBuilder& draft);
  void EndScope(SlotKind kind, int64_t time_ns, HostChunkBuilder& draft);

  ThreadQueue::Taken queue_;
  SlowScopes* slow_;
  const Slot* mark_ = nullptr;
  bool last_pass_ = false;
  uint32_t ticks_high_ = 0;
  common::TickMap::Segment segment_;
  int64_t latest_ns_ = 0;
  std::vector<OpenScope> open_;  // The first depth_ of them.
  size_t depth_ = 0;
  std::vector<size_t> moved_depths_;
  int64_t latest_range_ = 0;
  std::unique_ptr<ThreadTotals> totals_;  // Null where events are kept.

  // Of the chunk being filled.
  bool in_chunk_ = false;
  int64_t delta_base_ns_ = 0;
  format::ThreadEvents events_;
  std::vector<format::CommEvent> exchanges_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_THREAD_TRACK_H_
