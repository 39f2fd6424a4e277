// Adds up the energy of steps over a job. Where processes use one GPU
// at the same time and in the same step, the first speaks for all.
#ifndef GPUPROF_LIB_ANALYSIS_TELEMETRY_STEP_ENERGIES_H_
#define GPUPROF_LIB_ANALYSIS_TELEMETRY_STEP_ENERGIES_H_

#include <map>
#include <utility>
#include <vector>

#include "analysis/telemetry/energy_meter.h"
#include "analysis/telemetry/physical_gpus.h"

namespace gpuprof::analysis {

class StepEnergies {
 public:
  struct Sum {
    Energy energy;
    uint32_t gpus = 0;
  };

  void Add(int64_t step, const Energies& energies) {
    for (const auto& [index, energy] : energies) {
      if (energy.ns > 0) by_index_[index][step] += energy;
    }
  }

  void EndProcess(const PhysicalGpus& boards) {
    for (auto& [index, by_step] : std::exchange(by_index_, {})) {
      const BoardKey* gpu = boards.KeyOf(index);
      if (gpu == nullptr) continue;
      const PhysicalGpuTotals::Interval whole =
          boards.totals().at(*gpu).Whole();
      own_.push_back({*gpu, whole.from_ns, whole.to_ns, std::move(by_step)});
    }
  }

  void Serialize(reader::Archive& archive) { archive(own_); }

  void Merge(StepEnergies& later) {
    Settle(own_);
    Settle(later.own_);
  }

  const std::map<int64_t, Sum>& Finish() {
    Settle(own_);
    return sums_;
  }

 private:
  struct OfGpu {
    void Serialize(reader::Archive& archive) {
      archive(gpu, from_ns, to_ns, by_step);
    }

    BoardKey gpu;
    int64_t from_ns = 0;
    int64_t to_ns = 0;
    std::map<int64_t, Energy> by_step;
  };
  struct Claim {
    [[nodiscard]] bool Has(int64_t step) const {
      return step >= first_step && step <= last_step;
    }

    int64_t from_ns;
    int64_t to_ns;
    int64_t first_step;
    int64_t last_step;
  };

  void Settle(std::vector<OfGpu>& process) {
    for (const OfGpu& own : std::exchange(process, {})) {
      std::vector<Claim>& claims = claims_[own.gpu];
      const Claim made = {own.from_ns, own.to_ns, own.by_step.begin()->first,
                          own.by_step.rbegin()->first};
      for (const auto& entry : own.by_step) {
        const int64_t step = entry.first;
        const auto has = [&](const Claim& claim) { return claim.Has(step); };
        if (absl::c_any_of(claims, [&](const Claim& claim) {
              return claim.from_ns < own.to_ns && own.from_ns < claim.to_ns &&
                     has(claim);
            })) {
          continue;
        }
        sums_[step].energy += entry.second;
        sums_[step].gpus += absl::c_any_of(claims, has) ? 0 : 1;
      }
      claims.push_back(made);
    }
  }

  std::map<uint32_t, std::map<int64_t, Energy>> by_index_;
  std::vector<OfGpu> own_;
  std::map<BoardKey, std::vector<Claim>> claims_;
  std::map<int64_t, Sum> sums_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TELEMETRY_STEP_ENERGIES_H_
