// Measures what recording costs a launch-bound CUDA program, and whether the
// cost goes away after stop(). Needs a real GPU. GPUPROF_OUTPUT sets where the
// trace goes.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <gpuprof/gpuprof.hpp>

#include "cuda_check.h"

static __global__ void Nothing() {}

namespace {

constexpr int kLaunches = 20000;

// Returns the microseconds per launch, as the median of seven rounds.
double TimeLaunches() {
  std::array<double, 7> rounds = {};
  for (double& round : rounds) {
    const auto begin = std::chrono::steady_clock::now();
    for (int i = 0; i < kLaunches; ++i) {
      GPUPROF_SCOPE("launch");
      Nothing<<<1, 1>>>();
    }
    CUDA_CHECK(cudaDeviceSynchronize());
    const std::chrono::duration<double, std::micro> taken =
        std::chrono::steady_clock::now() - begin;
    round = taken.count() / kLaunches;
  }
  std::sort(rounds.begin(), rounds.end());
  return rounds[rounds.size() / 2];
}

}  // namespace

int main() {
  const double before = TimeLaunches();
  if (!gpuprof::start().ok()) return 1;
  const double during = TimeLaunches();
  if (!gpuprof::stop().ok()) return 1;
  const double after = TimeLaunches();
  std::printf("before start()  %6.2f us a launch\n", before);
  std::printf("recording       %6.2f us a launch, %.3f times\n", during,
              during / before);
  std::printf("after stop()    %6.2f us a launch, %.3f times\n", after,
              after / before);
}
