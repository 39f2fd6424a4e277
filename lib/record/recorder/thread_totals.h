// Sums one thread's scopes and exchanges, on a rank that keeps only totals.
#ifndef GPUPROF_LIB_RECORD_RECORDER_THREAD_TOTALS_H_
#define GPUPROF_LIB_RECORD_RECORDER_THREAD_TOTALS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "record/recorder/host_chunk_builder.h"

namespace gpuprof::recorder {

struct TrackedEvent {
  uint32_t tag;
  int64_t time_ns;
  uint64_t payload;
};

class ThreadTotals {
 public:
  // The begins of the open scopes, outermost first.
  using Open = absl::Span<const TrackedEvent>;
  struct Kept {
    TrackedEvent event;
    format::CommEvent exchange;
  };

  void Begin() { frames_.push_back({.first_exchange = exchanges_.size()}); }
  // `open` still holds the scope.
  void End(Open open, int64_t time_ns, bool counts, HostChunkBuilder& draft);
  void Add(const format::CommEvent& exchange, Open open, int64_t time_ns,
           HostChunkBuilder& draft);
  // A counter, mark or step.
  void Keep(const TrackedEvent& instant) { kept_.push_back({instant}); }

  // Returns the events that the chunk still gets, in time order: those that
  // were kept, and those that tell where the thread stands.
  std::vector<Kept> TakeEvents(Open open);

 private:
  struct Frame {
    uint32_t row = format::kNoId;  // In this chunk's totals.
    int64_t children_ns = 0;
    size_t first_exchange = 0;
  };

  uint32_t RowOf(Open open, HostChunkBuilder& draft);
  void SumExchanges(uint32_t row, int64_t begin_ns, int64_t end_ns,
                    HostChunkBuilder& draft);

  std::vector<Frame> frames_;
  std::vector<format::CommEvent> exchanges_;  // Of the open scopes.
  std::vector<Kept> kept_;
  absl::flat_hash_map<uint64_t, Kept> reached_;  // By communicator.
  std::optional<Kept> last_polls_;  // Without their count and time.
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_THREAD_TOTALS_H_
