// Matches the begins and ends of ranges, the intervals that need not nest and
// may end on another thread. The drain thread reads all threads' queues in
// turn, which is one "pass", so it can read an end before its begin. Finished
// ranges go to a HostChunkBuilder, which holds the next block of the trace.
#ifndef GPUPROF_LIB_RECORD_ENCODER_RANGE_TABLE_H_
#define GPUPROF_LIB_RECORD_ENCODER_RANGE_TABLE_H_

#include <cstdint>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "record/encoder/byte_archive.h"
#include "record/encoder/host_chunk_builder.h"
#include "record/encoder/slow_scope_check.h"

namespace gpuprof::recorder {

// The open ranges, by range id. HostEncoder owns one for each window, the
// period from start() to stop(), and its ThreadEncoders call Begin and End.
class RangeTable {
 public:
  // The maximum number of open ranges. Further begins are dropped and counted.
  static constexpr size_t kMaxOpen = size_t{1} << 18;

  explicit RangeTable(const SlowScopeCheck& check) : check_(check) {}

  void Begin(const format::Range& range, HostChunkBuilder& builder);
  // Attaches an integer or floating-point value to an open range.
  void SetNumber(int64_t id, format::Range::Flag kind, int64_t bits);
  void SetArguments(int64_t id, ArgumentSlots arguments);
  // Adds the finished range to `builder`. If its begin has not been read yet,
  // the end is retried after this pass and after the next.
  void End(int64_t id, uint32_t tid, int64_t time_ns,
           HostChunkBuilder& builder);
  // Like End, but the begin may come any number of passes later, because the
  // thread that owns the scope has yet to convert it into this range.
  void EndBeforeBegin(int64_t id, uint32_t tid, int64_t time_ns);

  // Call after each pass over all queues. Retries the unmatched ends, and
  // returns the number of ranges dropped in the pass.
  uint64_t FinishPass(HostChunkBuilder& builder);

  // Adds open ranges to `builder`, without an end: all of them, or only those
  // that began since the previous chunk.
  void AddOpenRanges(bool all, HostChunkBuilder& builder) const;
  [[nodiscard]] const absl::btree_map<int64_t, format::Range>& open() const {
    return open_;
  }

  void Serialize(ByteArchive& archive);

 private:
  struct RangeEnd {
    int64_t id;
    uint32_t tid;
    int64_t time_ns;
  };

  [[nodiscard]] ArgumentSlots ArgumentsOf(int64_t id) const;
  // Returns false if the range is not open.
  bool Close(const RangeEnd& end, HostChunkBuilder& builder);

  const SlowScopeCheck& check_;
  absl::btree_map<int64_t, format::Range> open_;
  absl::flat_hash_map<int64_t, std::vector<Slot>> arguments_;  // By range id.
  // Ends without a begin so far: from this pass, from the previous pass, and
  // from EndBeforeBegin.
  std::vector<RangeEnd> unmatched_;
  std::vector<RangeEnd> unmatched_last_pass_;
  std::vector<RangeEnd> early_ends_;
  uint64_t dropped_ = 0;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_RANGE_TABLE_H_
