// Sums the GPU energy of each scope over a job. For each GPU and scope it keeps
// the time intervals that have been counted, and of a new interval it adds only
// the share of the energy that falls outside them.
#include "analysis/telemetry/scope_energies.h"

#include <algorithm>

namespace gpuprof::analysis {

void ScopeEnergies::Add(const Key& key, int64_t from_ns, int64_t to_ns,
                        const EnergyByGpu& energies) {
  for (const auto& [index, energy] : energies) {
    if (energy.ns <= 0 || to_ns <= from_ns) continue;
    Intervals& intervals = by_index_[index][key];
    intervals.push_back({from_ns, to_ns, energy});
    Coalesce(intervals);
  }
}

void ScopeEnergies::EndProcess(const PhysicalGpus& gpus) {
  for (auto& [index, by_key] : std::exchange(by_index_, {})) {
    const GpuKey* gpu = gpus.KeyOf(index);
    if (gpu == nullptr) continue;
    for (const auto& [key, intervals] : by_key) {
      absl::c_copy(intervals, std::back_inserter(pending_[*gpu][key]));
    }
  }
}

void ScopeEnergies::Merge(ScopeEnergies& later) {
  Accumulate(pending_);
  Accumulate(later.pending_);
}

const std::map<ScopeEnergies::Key, ScopeEnergies::Sum>&
ScopeEnergies::Finish() {
  Accumulate(pending_);
  return sums_;
}

void ScopeEnergies::Coalesce(Intervals& intervals) {
  constexpr size_t kMaxPerScope = 256;
  if (intervals.size() <= kMaxPerScope) return;
  Intervals merged;
  for (size_t i = 0; i < intervals.size(); ++i) {
    if (i % 2 == 0) {
      merged.push_back(intervals[i]);
    } else {
      merged.back().to_ns = std::max(merged.back().to_ns, intervals[i].to_ns);
      merged.back().energy += intervals[i].energy;
    }
  }
  intervals = std::move(merged);
}

Energy ScopeEnergies::CountOnce(Interval interval, Intervals& counted) {
  const int64_t length_ns = interval.to_ns - interval.from_ns;
  int64_t new_ns = length_ns;
  Interval merged = interval;
  auto other = absl::c_partition_point(counted, [&](const Interval& entry) {
    return entry.to_ns <= interval.from_ns;
  });
  while (other != counted.end() && other->from_ns < interval.to_ns) {
    new_ns -= std::min(other->to_ns, interval.to_ns) -
              std::max(other->from_ns, interval.from_ns);
    merged.from_ns = std::min(merged.from_ns, other->from_ns);
    merged.to_ns = std::max(merged.to_ns, other->to_ns);
    other = counted.erase(other);
  }
  counted.insert(other, merged);
  return interval.energy *
         (static_cast<double>(new_ns) / static_cast<double>(length_ns));
}

void ScopeEnergies::Accumulate(ByGpu& process) {
  for (const auto& [gpu, by_key] : std::exchange(process, {})) {
    for (const auto& [key, intervals] : by_key) {
      Intervals& counted = counted_[gpu][key];
      Sum& sum = sums_[key];
      sum.gpus += counted.empty() ? 1 : 0;
      for (const Interval& interval : intervals) {
        sum.energy += CountOnce(interval, counted);
      }
      Coalesce(counted);
    }
  }
}

}  // namespace gpuprof::analysis
