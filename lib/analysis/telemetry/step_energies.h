// Sums the energy of each step (iteration of the main loop) over a job, for the
// report `energy-steps`. If several processes run the same step on one GPU at
// the same time, only the first process counts, because each of them measured
// the whole GPU.
#ifndef GPUPROF_LIB_ANALYSIS_TELEMETRY_STEP_ENERGIES_H_
#define GPUPROF_LIB_ANALYSIS_TELEMETRY_STEP_ENERGIES_H_

#include <map>
#include <utility>
#include <vector>

#include "analysis/telemetry/energy_meter.h"
#include "analysis/telemetry/physical_gpus.h"

namespace gpuprof::analysis {

// There is one instance per process. Call Add() while reading, then
// EndProcess(), then Merge() and Finish() on the first process's instance.
class StepEnergies {
 public:
  struct Sum {
    Energy energy;
    uint32_t gpus = 0;  // The number of GPUs that contributed.
  };

  void Add(int64_t step, const EnergyByGpu& energies) {
    for (const auto& [index, energy] : energies) {
      if (energy.ns > 0) by_index_[index][step] += energy;
    }
  }

  // Replaces this process's NVML indices with job-wide keys.
  void EndProcess(const PhysicalGpus& gpus) {
    for (auto& [index, by_step] : std::exchange(by_index_, {})) {
      const GpuKey* gpu = gpus.KeyOf(index);
      if (gpu == nullptr) continue;
      const PhysicalGpuTotals::Interval sampled =
          gpus.totals().at(*gpu).Coverage();
      pending_.push_back(
          {*gpu, sampled.from_ns, sampled.to_ns, std::move(by_step)});
    }
  }

  void Serialize(reader::Archive& archive) { archive(pending_); }

  void Merge(StepEnergies& later) {
    Accumulate(pending_);
    Accumulate(later.pending_);
  }

  // Returns the sums by step number.
  const std::map<int64_t, Sum>& Finish() {
    Accumulate(pending_);
    return sums_;
  }

 private:
  // One process's steps on one GPU.
  struct GpuSteps {
    void Serialize(reader::Archive& archive) {
      archive(gpu, from_ns, to_ns, by_step);
    }

    GpuKey gpu;
    // The Unix times between which the process sampled the GPU.
    int64_t from_ns = 0;
    int64_t to_ns = 0;
    std::map<int64_t, Energy> by_step;
  };
  // The Unix times and step numbers of a GpuSteps that is already in `sums_`.
  struct CountedRange {
    [[nodiscard]] bool Contains(int64_t step) const {
      return step >= first_step && step <= last_step;
    }

    int64_t from_ns;
    int64_t to_ns;
    int64_t first_step;
    int64_t last_step;
  };

  // Adds one process's steps to `sums_`, and clears them.
  void Accumulate(std::vector<GpuSteps>& process) {
    for (const GpuSteps& steps : std::exchange(process, {})) {
      std::vector<CountedRange>& counted = counted_[steps.gpu];

      for (const auto& entry : steps.by_step) {
        const int64_t step = entry.first;
        const auto has_step = [&](const CountedRange& range) {
          return range.Contains(step);
        };
        // Skip the step if a concurrent process has already reported it.
        if (absl::c_any_of(counted, [&](const CountedRange& range) {
              return range.from_ns < steps.to_ns &&
                     steps.from_ns < range.to_ns && has_step(range);
            })) {
          continue;
        }
        sums_[step].energy += entry.second;
        // A process that ran the same step on this GPU at another time adds its
        // energy, but not another GPU.
        sums_[step].gpus += absl::c_any_of(counted, has_step) ? 0 : 1;
      }
      counted.push_back({steps.from_ns, steps.to_ns,
                         steps.by_step.begin()->first,
                         steps.by_step.rbegin()->first});
    }
  }

  // By NVML index, then by step number.
  std::map<uint32_t, std::map<int64_t, Energy>> by_index_;
  std::vector<GpuSteps> pending_;  // Not in `sums_` yet.
  std::map<GpuKey, std::vector<CountedRange>> counted_;
  std::map<int64_t, Sum> sums_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TELEMETRY_STEP_ENERGIES_H_
