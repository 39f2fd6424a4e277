// Tracks how much memory a process has allocated over time, and which sites
// allocated it. A site is the scope, PyTorch operator and API call that a
// thread is in. The `memory` reports and the timeline use this tracker.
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

// The allocations of one kind of memory on one GPU. The "level" is the number
// of bytes in use. Times are relative to the start of the process.
class MemoryPool {
 public:
  // The allocations that one site has made.
  struct SiteUsage {
    uint64_t allocations = 0;
    uint64_t allocated_bytes = 0;
    uint64_t live_blocks = 0;
    uint64_t live_bytes = 0;
    // A peak is a new record level of the pool, and peaks are numbered in
    // order. These two are updated only just before `live_bytes` changes:
    // `peak_number` is then the latest peak, and `peak_bytes` what the site
    // held at that peak. If the pool has had a later peak, `live_bytes` has not
    // changed since that later peak, and is what the site held at it. So a new
    // peak need not update every site.
    uint64_t peak_number = 0;
    uint64_t peak_bytes = 0;
  };
  // The highest level in a time bin. operator+= takes the maximum.
  struct MaxBytes {
    MaxBytes& operator+=(const MaxBytes& other) {
      bytes = std::max(bytes, other.bytes);
      return *this;
    }
    uint64_t bytes = 0;
  };

  // `bin_ns` is the bin width of `levels` (--bin), or nullopt to choose one.
  // `from_ns` is the start of the selected time range (--from and --to).
  MemoryPool(std::optional<int64_t> bin_ns, int64_t from_ns)
      : levels(bin_ns), last_ns_(from_ns) {}

  // Applies an allocation or a free. One before --from changes the level, but
  // is not counted.
  void Add(const format::Allocation& allocation, int64_t time_ns,
           const Site& site);
  // Records that the current level lasted until `time_ns`, and updates the
  // peak.
  void AdvanceTo(int64_t time_ns);

  // Returns the bytes that a site held when the pool was at its peak.
  [[nodiscard]] uint64_t BytesAtPeak(const SiteUsage& usage) const {
    return usage.peak_number == peak_count_ ? usage.peak_bytes
                                            : usage.live_bytes;
  }

  // Block::usage points into this map, so it needs pointer stability.
  absl::node_hash_map<Site, SiteUsage> by_site;
  TimeBins<MaxBytes> levels;
  uint64_t level_bytes = 0;  // The current level.
  uint64_t peak_bytes = 0;
  int64_t peak_ns = 0;  // When the peak was first reached.
  // The most that PyTorch's allocator held, including its free blocks.
  std::optional<uint64_t> peak_reserved_bytes;
  uint64_t frees = 0;
  // Frees of blocks that were allocated before recording began.
  uint64_t unmatched_frees = 0;

 private:
  struct Block {
    SiteUsage* usage;
    uint64_t bytes;
  };

  // Brings usage.peak_bytes up to date. Call it before changing `live_bytes`.
  SiteUsage& SavePeakUsage(SiteUsage& usage) const;
  // Removes the block at `address`, and returns whether there was one.
  bool Release(uint64_t address);

  // The blocks that have not been freed, by address.
  absl::flat_hash_map<uint64_t, Block> blocks_;
  uint64_t live_bytes_ = 0;
  uint64_t peak_count_ = 0;  // How often a new peak has been reached.
  int64_t last_ns_;          // `levels` is complete up to here.
  bool has_records_ = false;
};

// The tracker that routes a process's allocation records to its pools. Get it
// with context.Use<MemoryPools>().
class MemoryPools final : public reader::Visitor {
 public:
  // The GPU, or kNoId for host and managed memory, and the name of the kind of
  // memory, such as "pinned".
  using Key = std::pair<uint32_t, std::string>;

  using OnChange =
      std::function<void(const Key&, int64_t time_ns, uint64_t level_bytes)>;

  explicit MemoryPools(ProcessContext& context)
      : selection_(context.selection()) {}

  // Attributes each allocation to the site that made it. By default, all are
  // attributed to the empty Site.
  void AttributeToSites(const HostTracker& host) { host_ = &host; }

  // The subscriber receives the new level after each allocation and free.
  void Subscribe(OnChange subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }

  // A pool's `levels` can be empty if none of its time is between --from and
  // --to.
  [[nodiscard]] const std::map<Key, MemoryPool>& pools() const {
    return pools_;
  }

  void OnAllocation(const format::Allocation& allocation) override;
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> /*launched*/) override {
    Extend(call.span);
  }
  void OnGpuWork(const reader::GpuWork& work) override { Extend(work.span); }
  void EndProcess(const reader::ProcessSummary& summary) override;

 private:
  // All pools cover the time from the process's first record to its last, so
  // that their plots share a time axis.
  void Extend(const format::Span& span) {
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
