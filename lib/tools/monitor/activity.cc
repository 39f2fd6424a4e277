// Helpers for the per-process statistics of `gpuprof monitor`: ranks scopes or
// kernels by total time, and counts the events that a recording has dropped.
#include "tools/monitor/activity.h"

#include <algorithm>

#include "absl/algorithm/container.h"

namespace gpuprof::monitor {

std::vector<std::pair<std::string, TimeTotal>> Busiest(const TotalsByName& all,
                                                       size_t max_count) {
  std::vector<std::pair<std::string, TimeTotal>> sorted(all.begin(), all.end());
  absl::c_stable_sort(sorted, [](const auto& a, const auto& b) {
    return a.second.ns > b.second.ns;
  });
  sorted.resize(std::min(sorted.size(), max_count));
  return sorted;
}

std::vector<std::pair<const char*, uint64_t>> Activity::DroppedByKind() const {
  std::vector<std::pair<const char*, uint64_t>> dropped;
  for (const format::LossCounter& counter : format::kLossCounters) {
    if (counter.is_drop()) {
      dropped.emplace_back(counter.name, losses.*counter.count);
    }
  }
  return dropped;
}

uint64_t Activity::Dropped() const {
  uint64_t all = 0;
  for (const auto& [kind, count] : DroppedByKind()) all += count;
  return all;
}

}  // namespace gpuprof::monitor
