// Follows how much memory is allocated, and who holds it.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_MEMORY_POOLS_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_MEMORY_POOLS_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/util/time_bins.h"

namespace gpuprof::analysis {

// One kind of memory on one GPU.
class MemoryPool {
 public:
  struct Holder {
    uint64_t allocations = 0;
    uint64_t allocated_bytes = 0;
    uint64_t live_blocks = 0;
    uint64_t live_bytes = 0;
    // What it held at the peak of that number. Of a later peak, it is
    // `live_bytes`.
    uint64_t peak_number = 0;
    uint64_t peak_bytes = 0;
  };
  struct Highest {
    Highest& operator+=(const Highest& other) {
      bytes = std::max(bytes, other.bytes);
      return *this;
    }
    uint64_t bytes = 0;
  };

  // Its times count from the process's start. The wanted time begins at
  // `from_ns`.
  MemoryPool(std::optional<int64_t> bin_ns, int64_t from_ns)
      : levels(bin_ns), last_ns_(from_ns) {}

  // What comes before the wanted time only adds to the level.
  void Add(const format::Allocation& allocation, int64_t time_ns,
           const Site& site);
  // The level has stayed as it is until then.
  void HoldUntil(int64_t time_ns);

  [[nodiscard]] uint64_t HeldAtPeak(const Holder& holder) const {
    return holder.peak_number == peaks_ ? holder.peak_bytes : holder.live_bytes;
  }

  absl::node_hash_map<Site, Holder> holders;
  TimeBins<Highest> levels;
  uint64_t level_bytes = 0;
  uint64_t peak_bytes = 0;
  int64_t peak_ns = 0;
  uint64_t frees = 0;
  uint64_t earlier_frees = 0;  // Of blocks from before the recording.

 private:
  struct Block {
    Holder* holder;
    uint64_t bytes;
  };

  Holder& BeforeChange(Holder& holder) const;
  // Returns whether there was a block.
  bool Release(uint64_t address);

  absl::flat_hash_map<uint64_t, Block> blocks_;
  uint64_t live_bytes_ = 0;
  uint64_t peaks_ = 0;
  int64_t last_ns_;
  bool begun_ = false;
};

class MemoryPools final : public reader::Visitor {
 public:
  // The GPU, and a name for the kind of memory.
  using Key = std::pair<uint32_t, std::string>;

  using OnChange =
      std::function<void(const Key&, int64_t time_ns, uint64_t level_bytes)>;

  explicit MemoryPools(ProcessContext& context)
      : selection_(context.selection()) {}

  // Without it, all is held by one site.
  void NameHoldersBy(const HostTracker& host) { host_ = &host; }

  // It hears of each allocation and free, once that has been counted.
  void Subscribe(OnChange subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }

  // Some may have had nothing that was wanted, and so have no levels.
  [[nodiscard]] const std::map<Key, MemoryPool>& pools() const {
    return pools_;
  }

  void OnAllocation(const format::Allocation& allocation) override;
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> /*launched*/) override {
    Cover(call.span);
  }
  void OnGpuWork(const reader::GpuWork& work) override { Cover(work.span); }
  void EndProcess(const reader::ProcessSummary& summary) override;

 private:
  // All pools run from the first record to the last, and so share an axis.
  void Cover(const format::Span& span) {
    first_ns_ = std::min(first_ns_, span.start_ns - selection_.start_ns);
    last_ns_ = std::max(last_ns_, span.end_ns() - selection_.start_ns);
  }

  const Selection& selection_;
  const HostTracker* host_ = nullptr;
  int64_t first_ns_ = INT64_MAX;
  int64_t last_ns_ = INT64_MIN;
  std::map<Key, MemoryPool> pools_;
  std::vector<OnChange> subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_MEMORY_POOLS_H_
