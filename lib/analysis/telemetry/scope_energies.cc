#include "analysis/telemetry/scope_energies.h"

#include <algorithm>

namespace gpuprof::analysis {

void ScopeEnergies::Add(const Key& key, int64_t from_ns, int64_t to_ns,
                        const Energies& energies) {
  for (const auto& [index, energy] : energies) {
    if (energy.ns <= 0 || to_ns <= from_ns) continue;
    Stretches& stretches = by_index_[index][key];
    stretches.push_back({from_ns, to_ns, energy});
    Bound(stretches);
  }
}

void ScopeEnergies::EndProcess(const PhysicalGpus& boards) {
  for (auto& [index, by_key] : std::exchange(by_index_, {})) {
    const BoardKey* gpu = boards.KeyOf(index);
    if (gpu == nullptr) continue;
    for (const auto& [key, stretches] : by_key) {
      absl::c_copy(stretches, std::back_inserter(own_[*gpu][key]));
    }
  }
}

void ScopeEnergies::Merge(ScopeEnergies& later) {
  Settle(own_);
  Settle(later.own_);
}

const std::map<ScopeEnergies::Key, ScopeEnergies::Sum>&
ScopeEnergies::Finish() {
  Settle(own_);
  return sums_;
}

void ScopeEnergies::Bound(Stretches& stretches) {
  constexpr size_t kMaxOfKey = 256;
  if (stretches.size() <= kMaxOfKey) return;
  Stretches joined;
  for (size_t i = 0; i < stretches.size(); ++i) {
    if (i % 2 == 0) {
      joined.push_back(stretches[i]);
    } else {
      joined.back().to_ns = std::max(joined.back().to_ns, stretches[i].to_ns);
      joined.back().energy += stretches[i].energy;
    }
  }
  stretches = std::move(joined);
}

Energy ScopeEnergies::Claim(Interval stretch, Stretches& claimed) {
  const int64_t whole_ns = stretch.to_ns - stretch.from_ns;
  int64_t new_ns = whole_ns;
  Interval joined = stretch;
  auto other = absl::c_partition_point(claimed, [&](const Interval& one) {
    return one.to_ns <= stretch.from_ns;
  });
  while (other != claimed.end() && other->from_ns < stretch.to_ns) {
    new_ns -= std::min(other->to_ns, stretch.to_ns) -
              std::max(other->from_ns, stretch.from_ns);
    joined.from_ns = std::min(joined.from_ns, other->from_ns);
    joined.to_ns = std::max(joined.to_ns, other->to_ns);
    other = claimed.erase(other);
  }
  claimed.insert(other, joined);
  const double share =
      static_cast<double>(new_ns) / static_cast<double>(whole_ns);
  return {stretch.energy.joules * share, stretch.energy.ns * share,
          stretch.energy.samples * share};
}

void ScopeEnergies::Settle(ByGpu& process) {
  for (const auto& [gpu, by_key] : std::exchange(process, {})) {
    for (const auto& [key, stretches] : by_key) {
      Stretches& claimed = claimed_[gpu][key];
      Sum& sum = sums_[key];
      sum.gpus += claimed.empty() ? 1 : 0;
      for (const Interval& stretch : stretches) {
        sum.energy += Claim(stretch, claimed);
      }
      Bound(claimed);
    }
  }
}

}  // namespace gpuprof::analysis
