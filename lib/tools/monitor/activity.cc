#include "tools/monitor/activity.h"

#include <algorithm>

#include "absl/algorithm/container.h"

namespace gpuprof::monitor {

std::vector<std::pair<std::string, Busy>> Busiest(const BusyByName& all,
                                                  size_t most) {
  std::vector<std::pair<std::string, Busy>> sorted(all.begin(), all.end());
  absl::c_stable_sort(sorted, [](const auto& a, const auto& b) {
    return a.second.ns > b.second.ns;
  });
  sorted.resize(std::min(sorted.size(), most));
  return sorted;
}

std::vector<std::pair<const char*, uint64_t>> Activity::DroppedByKind() const {
  return {
      {"scopes", losses.scopes},       {"counters", losses.counters},
      {"marks", losses.marks},         {"gpu_records", losses.gpu_records},
      {"exchanges", losses.exchanges}, {"stack_samples", losses.stack_samples},
      {"os_calls", losses.os_calls}};
}

uint64_t Activity::Dropped() const {
  uint64_t all = 0;
  for (const auto& [kind, count] : DroppedByKind()) all += count;
  return all;
}

}  // namespace gpuprof::monitor
