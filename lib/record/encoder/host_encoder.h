// Encodes the events of all threads of a process as the host chunks of one
// trace. A host chunk is a self-contained block of the trace that holds scopes,
// counters, marks and ranges (intervals that need not nest).
//
// The recorder feeds it from the threads' queues. It saves the encoder's state
// after each chunk, so that after a crash the gpuprof command can load that
// state and encode the rest of the queues. So nothing here may use the
// recorder's global state.
//
// A summary has sums instead of events. If its interval is longer than the
// flush interval, the chunks of FinishChunk are its "recent chunks", and each
// result of FinishInterval replaces the recent chunks since the previous one.
#ifndef GPUPROF_LIB_RECORD_ENCODER_HOST_ENCODER_H_
#define GPUPROF_LIB_RECORD_ENCODER_HOST_ENCODER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "common/clock/tick_map.h"
#include "record/encoder/host_chunk_builder.h"
#include "record/encoder/range_table.h"
#include "record/encoder/thread_encoder.h"

namespace gpuprof::recorder {

// Serves one window, the period from start() to stop().
class HostEncoder {
 public:
  enum class Mode : uint8_t { kEvents, kSummary, kSummaryWithRecentChunks };

  struct Chunk {
    format::ChunkBody body;
    // The numbers of events in the chunk, which count as lost if it cannot be
    // written.
    format::Losses counts;
  };

  // `names` must outlive the encoder.
  HostEncoder(const NameLookup& names, Mode mode, SlowScopeCheck check = {});
  HostEncoder(const HostEncoder&) = delete;
  HostEncoder& operator=(const HostEncoder&) = delete;
  ~HostEncoder() = default;

  // Returns the encoder for the queue `serial`, and adds it if it is new.
  ThreadEncoder& Thread(uint32_t serial, uint32_t tid);
  void Encode(ThreadEncoder& thread, absl::Span<const Slot> slots,
              const common::TickMap& ticks) {
    thread.Encode(slots, ticks, ranges_, *builder_);
  }
  // Call after each pass over all queues. Returns the number of ranges dropped.
  uint64_t FinishPass() { return ranges_.FinishPass(*builder_); }
  // Moves the last events of a thread into the chunk, and forgets the thread.
  void RemoveThread(uint32_t serial);

  // Call before the window's last chunk; see last_step.h.
  void EndLastSteps(std::optional<int64_t> stop_ns);

  // Ends the chunk at `last_ns`. A chunk may omit the ranges that merely stayed
  // open, unless `list_all_ranges` is set.
  Chunk FinishChunk(int64_t last_ns, bool list_all_ranges);
  // Only with kSummaryWithRecentChunks, and directly after FinishChunk.
  Chunk FinishInterval(bool list_all_ranges);
  // Gives the next chunk the memory of a chunk that has been written.
  void Recycle(Chunk chunk) { recycled_ = std::move(chunk.body.events); }

  [[nodiscard]] bool has_events() const { return builder_->has_events(); }
  // The approximate uncompressed sizes of the two chunks being filled.
  [[nodiscard]] size_t chunk_bytes() const { return builder_->size(); }
  [[nodiscard]] size_t interval_bytes() const {
    return interval_ ? interval_->size() : 0;
  }

  // From now on, remembers in which scopes each thread was at recent times: in
  // paths() for a summary, and otherwise in history().
  void KeepHistory();
  [[nodiscard]] const ScopeHistory& history() const { return history_; }
  ScopePaths& paths() { return paths_; }
  NameTotals& name_totals() { return name_totals_; }
  // For a summary. Makes FinishChunk add each chunk's sums to `sums`, with the
  // process's name ids.
  void AlsoSumInto(format::TotalsTable& sums) { all_sums_ = &sums; }

  [[nodiscard]] const std::map<uint32_t, ThreadEncoder>& threads() const {
    return threads_;
  }
  [[nodiscard]] const RangeTable& ranges() const { return ranges_; }

  // The state directly after FinishChunk, without that of the interval. Returns
  // false if the loaded state is invalid.
  bool Serialize(ByteArchive& archive);
  // Forgets a thread whose further events are lost. The reader then treats its
  // open scopes as lost too.
  void DropThread(uint32_t serial) { threads_.erase(serial); }

 private:
  // A thread's events in the interval so far.
  struct IntervalThread {
    ThreadInfo info;
    KeptEvents kept;
    std::vector<KeptEvents::Event> open;  // As of the latest chunk.
  };

  void Flush(ThreadEncoder& thread);
  // Adds the current chunk's totals to the interval's.
  void MergeIntoInterval();
  // Adds the open ranges to `builder` and finishes it. `unlisted_bytes` is the
  // size of that builder's predecessors since all open ranges were last listed.
  Chunk Finish(HostChunkBuilder& builder, bool list_all_ranges,
               uint64_t& unlisted_bytes);
  std::unique_ptr<HostChunkBuilder> NewBuilder();

  const NameLookup& names_;
  const Mode mode_;
  const SlowScopeCheck check_;
  std::map<uint32_t, ThreadEncoder> threads_;  // By serial number.
  RangeTable ranges_;
  bool keeps_history_ = false;
  ScopeHistory history_;
  ScopePaths paths_;
  NameTotals name_totals_;
  format::TotalsTable* all_sums_ = nullptr;
  uint64_t finished_bytes_ = 0;  // The size of the finished chunks.
  int64_t last_ns_ = 0;          // The end of the previous chunk.
  format::Message recycled_;
  std::unique_ptr<HostChunkBuilder> builder_;
  uint64_t unlisted_bytes_ = 0;  // See Finish.

  // The same for the interval.
  std::unique_ptr<HostChunkBuilder> interval_;
  uint64_t interval_unlisted_bytes_ = 0;
  std::map<uint32_t, IntervalThread> interval_threads_;  // By serial number.
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_HOST_ENCODER_H_
