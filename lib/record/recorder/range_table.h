// Pairs the begins and ends of ranges, which may come from different threads.
#ifndef GPUPROF_LIB_RECORD_RECORDER_RANGE_TABLE_H_
#define GPUPROF_LIB_RECORD_RECORDER_RANGE_TABLE_H_

#include <cstdint>
#include <vector>

#include "absl/container/btree_map.h"
#include "record/recorder/host_chunk_builder.h"
#include "record/recorder/slow_scopes.h"

namespace gpuprof::recorder {

class RangeTable {
 public:
  // So many may be open at once; more are dropped and counted.
  static constexpr size_t kMaxOpen = size_t{1} << 18;

  explicit RangeTable(SlowScopes& slow) : slow_(slow) {}

  void Begin(const format::Range& range);
  void SetNumber(int64_t id, format::Range::Flag kind, int64_t bits);
  void End(int64_t id, uint32_t tid, int64_t time_ns, HostChunkBuilder& draft);
  // For one whose begin may come at any later time.
  void EndAhead(int64_t id, uint32_t tid, int64_t time_ns);

  // Call after each pass over all queues. Returns how many were dropped.
  uint64_t FinishPass(HostChunkBuilder& draft);

  void ListOpen(HostChunkBuilder& draft) const;
  [[nodiscard]] const absl::btree_map<int64_t, format::Range>& open() const {
    return open_;
  }

 private:
  struct EarlyEnd {
    int64_t id;
    uint32_t tid;
    int64_t time_ns;
  };

  bool Close(const EarlyEnd& end, HostChunkBuilder& draft);

  SlowScopes& slow_;
  absl::btree_map<int64_t, format::Range> open_;
  // Ends seen before their begins, in this pass and in the one before.
  std::vector<EarlyEnd> early_;
  std::vector<EarlyEnd> earlier_;
  std::vector<EarlyEnd> ahead_;
  uint64_t dropped_ = 0;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_RANGE_TABLE_H_
