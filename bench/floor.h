// Times an operation relative to the "floor": two bare reads of the cycle
// counter, which is the minimum that any timed scope costs.
//
// A machine's speed drifts, so each iteration times a batch of counter reads
// and then a batch of the operation. The reported ratio is that of the two
// sums.
#ifndef GPUPROF_BENCH_FLOOR_H_
#define GPUPROF_BENCH_FLOOR_H_

#include <benchmark/benchmark.h>

#include <cstdint>

#include "common/clock/ticks.h"

namespace gpuprof::bench {

inline constexpr int kBatch = 100'000;

// Returns the nanoseconds that kBatch calls of `body` take.
template <typename Body>
[[gnu::noinline]] double TimeBatch(Body body) {
  const int64_t begin = common::NowNs();
  for (int i = 0; i < kBatch; ++i) body(i);
  return static_cast<double>(common::NowNs() - begin);
}

inline double TimeFloor() {
  return TimeBatch([](int /*i*/) {
    common::ReadCycleCounter();
    common::ReadCycleCounter();
  });
}

// Benchmarks `body`, and reports the counters "floor_ns" and "ratio".
template <typename Body>
void CompareWithFloor(benchmark::State& state, Body body) {
  double floor_ns = 0;
  double body_ns = 0;
  while (state.KeepRunningBatch(kBatch)) {
    floor_ns += TimeFloor();
    const double ns = TimeBatch(body);
    state.SetIterationTime(ns / 1e9);
    body_ns += ns;
  }
  state.counters["floor_ns"] =
      floor_ns / static_cast<double>(state.iterations());
  state.counters["ratio"] = body_ns / floor_ns;
}

// Configures a benchmark for five manually timed runs of kIterations each.
template <int64_t kIterations>
void Runs(benchmark::internal::Benchmark* benchmark) {
  benchmark->UseManualTime()
      ->Iterations(kIterations)
      ->Repetitions(5)
      ->DisplayAggregatesOnly();
}

}  // namespace gpuprof::bench

#endif  // GPUPROF_BENCH_FLOOR_H_
