// Sums the energy of each scope over a job, for the report `energy-scopes`. If
// several processes on one GPU are in the same scope at the same time, that
// time counts once.
#ifndef GPUPROF_LIB_ANALYSIS_TELEMETRY_SCOPE_ENERGIES_H_
#define GPUPROF_LIB_ANALYSIS_TELEMETRY_SCOPE_ENERGIES_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analysis/telemetry/energy_meter.h"
#include "analysis/telemetry/physical_gpus.h"

namespace gpuprof::analysis {

// The report owns one instance per process. Call Add() while reading, then
// EndProcess(), then Merge() and Finish() on the first process's instance.
// Merge() takes each later process's instance in turn, and Finish() returns the
// job's sums. Each process measures the energy of the whole GPU, which is why
// overlapping time must not be added twice.
class ScopeEnergies {
 public:
  using Key = std::pair<std::string, std::string>;  // Domain and name.
  struct Sum {
    Energy energy;
    uint32_t gpus = 0;  // The number of GPUs that contributed.
  };

  // Records the energy used while a scope was open. The times are Unix times.
  // The intervals of one key must come in order and must not overlap.
  void Add(const Key& key, int64_t from_ns, int64_t to_ns,
           const EnergyByGpu& energies);
  // Replaces this process's NVML indices with job-wide keys.
  void EndProcess(const PhysicalGpus& gpus);
  void Serialize(reader::Archive& archive) { archive(pending_); }
  void Merge(ScopeEnergies& later);
  const std::map<Key, Sum>& Finish();

 private:
  struct Interval {
    void Serialize(reader::Archive& archive) {
      archive(from_ns, to_ns, energy);
    }

    int64_t from_ns = 0;
    int64_t to_ns = 0;
    Energy energy;
  };
  using Intervals = std::vector<Interval>;
  using ByGpu = std::map<GpuKey, std::map<Key, Intervals>>;

  // Bounds memory by merging neighbors in pairs once there are too many. The
  // gap between a merged pair then counts as covered.
  static void Coalesce(Intervals& intervals);
  // Inserts `interval` into `counted`, which is sorted and disjoint. Returns
  // the energy of the part that `counted` did not cover yet.
  static Energy CountOnce(Interval interval, Intervals& counted);
  // Adds one process's intervals to `sums_`, and clears them.
  void Accumulate(ByGpu& process);

  std::map<uint32_t, std::map<Key, Intervals>> by_index_;  // By NVML index.
  ByGpu pending_;  // This process's intervals that are not in `sums_` yet.
  ByGpu counted_;  // The time that `sums_` already includes.
  std::map<Key, Sum> sums_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TELEMETRY_SCOPE_ENERGIES_H_
