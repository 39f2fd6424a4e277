// Adds up the energy of scopes over a job. Where processes on one GPU are in
// the same scope at once, that time counts once.
#ifndef GPUPROF_LIB_ANALYSIS_TELEMETRY_SCOPE_ENERGIES_H_
#define GPUPROF_LIB_ANALYSIS_TELEMETRY_SCOPE_ENERGIES_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analysis/telemetry/energy_meter.h"
#include "analysis/telemetry/physical_gpus.h"

namespace gpuprof::analysis {

class ScopeEnergies {
 public:
  using Key = std::pair<std::string, std::string>;  // Domain and name.
  struct Sum {
    Energy energy;
    uint32_t gpus = 0;
  };

  // The times are since 1970. Those of one key come in order, and do not
  // overlap.
  void Add(const Key& key, int64_t from_ns, int64_t to_ns,
           const Energies& energies);
  void EndProcess(const PhysicalGpus& boards);
  void Serialize(reader::Archive& archive) { archive(own_); }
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
  using Stretches = std::vector<Interval>;
  using ByGpu = std::map<BoardKey, std::map<Key, Stretches>>;

  // Keeps memory bounded, by joining neighbours.
  static void Bound(Stretches& stretches);
  // Returns the energy of the part that was not yet among them.
  static Energy Claim(Interval stretch, Stretches& claimed);
  void Settle(ByGpu& process);

  std::map<uint32_t, std::map<Key, Stretches>> by_index_;
  ByGpu own_;
  ByGpu claimed_;
  std::map<Key, Sum> sums_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TELEMETRY_SCOPE_ENERGIES_H_
