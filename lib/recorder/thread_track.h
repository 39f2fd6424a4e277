// The drain thread's side of one queue: turns its slots into columns.
#ifndef GPUPROF_LIB_RECORDER_THREAD_TRACK_H_
#define GPUPROF_LIB_RECORDER_THREAD_TRACK_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "format/host_chunk.h"
#include "recorder/host_draft.h"
#include "recorder/range_table.h"
#include "recorder/thread_queue.h"
#include "recorder/tick_map.h"

namespace gpuprof::recorder {

class ThreadTrack {
 public:
  explicit ThreadTrack(ThreadQueue* queue);

  // Fixes how far this pass reads.
  void BeginPass();
  [[nodiscard]] bool pass_done() const { return queue_->Reached(mark_); }
  // Whether the thread will write no more after this pass.
  [[nodiscard]] bool last_pass() const { return last_pass_; }

  // Reads at most one block. Returns the number of slots.
  size_t ReadSome(const TickMap& ticks, RangeTable& ranges, HostDraft& draft);

  // Moves the events read so far into the chunk.
  void HandOver(HostDraft& draft);

 private:
  struct Release {
    void operator()(ThreadQueue* queue) const { queue->ReleaseFromDrain(); }
  };
  struct OpenScope {
    uint32_t tag;
    int64_t time_ns;
    uint64_t payload;
  };

  void RepeatOpenScopes(HostDraft& draft);
  void AppendPayload(SlotKind kind, uint64_t payload);
  void Translate(absl::Span<const Slot> slots, const TickMap& ticks,
                 RangeTable& ranges, HostDraft& draft);

  std::unique_ptr<ThreadQueue, Release> queue_;
  const Slot* mark_ = nullptr;
  bool last_pass_ = false;
  uint32_t ticks_high_ = 0;
  int64_t latest_ns_ = 0;
  std::vector<OpenScope> open_;

  // Of the chunk being filled.
  bool in_chunk_ = false;
  int64_t delta_base_ns_ = 0;
  format::ThreadEvents events_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORDER_THREAD_TRACK_H_
