// Splits a gap, an interval in which a GPU was idle, by cause. The rules that
// explain idle time each take their own part, so that no time counts twice.
// Each such rule subscribes to IdleGaps, builds a GapCauses from every Gap that
// it receives, and reads the members that belong to its findings.
#ifndef GPUPROF_LIB_ANALYSIS_RULES_GAP_CAUSES_H_
#define GPUPROF_LIB_ANALYSIS_RULES_GAP_CAUSES_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "analysis/names/call_kind.h"
#include "analysis/trackers/idle_gaps.h"

namespace gpuprof::analysis {

// A gap of at least this length is long. It is the threshold of the rule
// gpu_gaps in Nsight Systems.
inline constexpr int64_t kLongGapNs = 500'000'000;

// The parts of one gap. They do not overlap, and they exclude the profiler's
// own overhead, except that none is subtracted from `data_loading`.
struct GapCauses {
  // Nanoseconds by site: the scope, operator and CUDA call that the launching
  // thread was in.
  using Sites = std::vector<std::pair<Site, int64_t>>;

  // `kinds` is the rule's cache of KindOfCall(), which classifies API calls.
  GapCauses(const Gap& gap, NameCache<CallKind>& kinds);

  bool is_long = false;     // At least kLongGapNs without profiler overhead.
  Sites data_loading;       // The host was in a data loader.
  Sites paused;             // Python was collecting garbage or compiling.
  int64_t gil_wait_ns = 0;  // An estimate, from samples.
  Sites code_loading;       // The host was loading or compiling kernels.
  Sites allocating;  // The host was allocating or freeing. Empty if `is_long`.
  // Host work that could have overlapped earlier GPU work, if the host had not
  // been blocked in a synchronization or a copy until the GPU went idle. At
  // most as long as the host was blocked before the gap.
  int64_t serialized_ns = 0;
  // The remaining time before the host launched the next work.
  Sites host_work;
  // Page fault handling, in a short gap that ends with a unified memory
  // migration.
  int64_t paging_ns = 0;
  // The next work was already launched, or its launch was not recorded.
  int64_t unexplained_ns = 0;

 private:
  Sites& CauseAt(const Gap& gap, const Site& site, CallKind kind);
};

// Returns the total time of `sites`.
int64_t SumNs(const GapCauses::Sites& sites);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_RULES_GAP_CAUSES_H_
