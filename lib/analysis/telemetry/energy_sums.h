// Adds up the energy of scopes or steps over a job. Where processes use one GPU
// at the same time and for the same key, the first speaks for all.
#ifndef GPUPROF_LIB_ANALYSIS_TELEMETRY_ENERGY_SUMS_H_
#define GPUPROF_LIB_ANALYSIS_TELEMETRY_ENERGY_SUMS_H_

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "analysis/telemetry/boards.h"
#include "analysis/telemetry/energy_meter.h"

namespace gpuprof::analysis {

template <typename Key>
class EnergySums {
 public:
  struct Sum {
    Energy energy;
    uint32_t gpus = 0;
  };

  void Add(const Key& key, const Energies& energies) {
    for (const auto& [index, energy] : energies) {
      if (energy.ns > 0) by_index_[index][key] += energy;
    }
  }

  void EndProcess(const Boards& boards) {
    for (auto& [index, by_key] : std::exchange(by_index_, {})) {
      const BoardKey* gpu = boards.KeyOf(index);
      if (gpu == nullptr) continue;
      const BoardTotals::Stretch whole = boards.totals().at(*gpu).Whole();
      own_.push_back({*gpu, whole.from_ns, whole.to_ns, std::move(by_key)});
    }
  }

  void Carry(reader::Archive& archive) { archive(own_); }

  void Merge(EnergySums& later) {
    Settle(own_);
    Settle(later.own_);
  }

  const std::map<Key, Sum>& Finish() {
    Settle(own_);
    return sums_;
  }

 private:
  struct OfGpu {
    void Carry(reader::Archive& archive) {
      archive(gpu, from_ns, to_ns, by_key);
    }

    BoardKey gpu;
    int64_t from_ns = 0;
    int64_t to_ns = 0;
    std::map<Key, Energy> by_key;
  };
  struct Claim {
    [[nodiscard]] bool Has(const Key& key) const {
      if constexpr (std::is_integral_v<Key>) {
        return key >= *keys.begin() && key <= *keys.rbegin();
      } else {
        return keys.contains(key);
      }
    }

    int64_t from_ns;
    int64_t to_ns;
    std::set<Key> keys;  // Of numbers, the first and the last.
  };

  void Settle(std::vector<OfGpu>& process) {
    for (const OfGpu& own : std::exchange(process, {})) {
      std::vector<Claim>& claims = claims_[own.gpu];
      Claim made = {own.from_ns,
                    own.to_ns,
                    {own.by_key.begin()->first, own.by_key.rbegin()->first}};
      for (const auto& entry : own.by_key) {
        const Key& key = entry.first;
        if (!std::is_integral_v<Key>) made.keys.insert(key);
        const auto has = [&](const Claim& claim) { return claim.Has(key); };
        if (absl::c_any_of(claims, [&](const Claim& claim) {
              return claim.from_ns < own.to_ns && own.from_ns < claim.to_ns &&
                     has(claim);
            })) {
          continue;
        }
        sums_[key].energy += entry.second;
        sums_[key].gpus += absl::c_any_of(claims, has) ? 0 : 1;
      }
      claims.push_back(std::move(made));
    }
  }

  std::map<uint32_t, std::map<Key, Energy>> by_index_;
  std::vector<OfGpu> own_;
  std::map<BoardKey, std::vector<Claim>> claims_;
  std::map<Key, Sum> sums_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TELEMETRY_ENERGY_SUMS_H_
