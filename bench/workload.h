// The workload for measuring trace size and reading speed: it cycles through 10
// outer scopes with 4 inner scopes each, with 50 distinct names in all.
#ifndef GPUPROF_BENCH_WORKLOAD_H_
#define GPUPROF_BENCH_WORKLOAD_H_

#include <array>
#include <cmath>
#include <cstdint>
#include <random>
#include <string>

#include "gpuprof/gpuprof.hpp"

namespace gpuprof::bench {

inline constexpr int kWorkloadNames = 50;

// Records `scopes` scopes. Each inner scope calls spend(ns) with a log-uniform
// random time from 0.2 to 50 us. With `shuffled`, the names are random too.
template <typename Spend>
void RunWorkload(int64_t scopes, bool shuffled, Spend spend) {
  std::array<std::string, kWorkloadNames> names;
  for (int i = 0; i < kWorkloadNames; ++i) {
    names[i] = "model.layer" + std::to_string(i) + ".forward";
  }
  std::mt19937 random(1);
  const auto name = [&](int64_t number) -> const std::string& {
    return names[(shuffled ? random() : number) % kWorkloadNames];
  };
  for (int64_t outer = 0; outer < scopes; outer += 5) {
    GPUPROF_SCOPE_DYNAMIC(name(outer));
    for (int inner = 1; inner < 5; ++inner) {
      // 200 ns x 250^u, with u uniform in [0, 1).
      const double ns =
          200 * std::pow(250, static_cast<double>(random()) / 0x1p32);
      GPUPROF_SCOPE_DYNAMIC(name(outer + inner));
      spend(static_cast<int64_t>(ns));
    }
  }
}

}  // namespace gpuprof::bench

#endif  // GPUPROF_BENCH_WORKLOAD_H_
