// Shares a gap out among its causes, so that no two rules claim the same time.
#ifndef GPUPROF_LIB_ANALYSIS_RULES_GAP_CAUSES_H_
#define GPUPROF_LIB_ANALYSIS_RULES_GAP_CAUSES_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/names/call_kind.h"
#include "analysis/trackers/idle_gaps.h"

namespace gpuprof::analysis {

inline constexpr int64_t kLongGapNs = 500'000'000;

struct GapCauses {
  using Sites = std::vector<std::pair<Site, int64_t>>;

  GapCauses(const Gap& gap, NameCache<CallKind>& kinds);

  bool is_long = false;
  Sites loading;
  Sites loading_code;
  Sites allocating;  // Not in a long gap.
  // What the host could have done ahead, had it not waited in Gap::waited_in.
  int64_t drained_ns = 0;
  Sites on_host;          // The rest of the time for which the host was late.
  int64_t paging_ns = 0;  // Of a short gap that ends in a migration.
  // The host was not late, or is not on record.
  int64_t unexplained_ns = 0;
};

int64_t Sum(const GapCauses::Sites& sites);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_RULES_GAP_CAUSES_H_
