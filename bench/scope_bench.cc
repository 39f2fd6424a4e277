// What each macro costs through libgpuprof.so, with the drain thread writing a
// file, as a ratio to two bare reads of the cycle counter.
//
// A machine's speed drifts, so each iteration times a batch of counter reads
// and then a batch of the macro. The ratio is that of the two sums.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <string>

#include "analysis/stats.h"
#include "gpuprof/gpuprof.hpp"
#include "recorder/ticks.h"

namespace gpuprof {
namespace {

constexpr int kBatch = 100'000;

template <typename Body>
[[gnu::noinline]] double TimeBatch(Body body) {
  const int64_t begin = recorder::NowNs();
  for (int i = 0; i < kBatch; ++i) body(i);
  return static_cast<double>(recorder::NowNs() - begin);
}

template <typename Body>
void CompareWithFloor(benchmark::State& state, Body body) {
  double floor_ns = 0;
  double body_ns = 0;
  while (state.KeepRunningBatch(kBatch)) {
    floor_ns += TimeBatch([](int /*i*/) {
      recorder::ReadCycleCounter();
      recorder::ReadCycleCounter();
    });
    const double ns = TimeBatch(body);
    state.SetIterationTime(ns / 1e9);
    body_ns += ns;
  }
  state.counters["floor_ns"] =
      floor_ns / static_cast<double>(state.iterations());
  state.counters["ratio"] = body_ns / floor_ns;
}

// A dropped event is cheaper than a kept one, so the figure counts only if the
// trace has them all.
void Verify(benchmark::State& state, const std::string& path,
            const std::string& report) {
  const absl::StatusOr<analysis::Stats> stats =
      analysis::ComputeStats({.job = {.paths = {path}}, .reports = {report}});
  if (!stats.ok() || stats->tables[0].rows.size() != 1 ||
      stats->tables[0].rows[0][stats->tables[0].Find("count").value_or(0)] !=
          analysis::Number(state.iterations())) {
    state.SkipWithError("events are missing from the trace");
    return;
  }
  state.counters["bytes_each"] =
      static_cast<double>(std::filesystem::file_size(path)) /
      static_cast<double>(state.iterations());
}

template <typename Body>
void WhileRecording(benchmark::State& state, const std::string& report,
                    Body body) {
  Options options;
  options.output = std::filesystem::temp_directory_path() /
                   ("scope_bench." + std::to_string(getpid()) + ".gpuprof");
  options.gpu = false;
  if (!start(options).ok()) {
    state.SkipWithError("recording did not start");
    return;
  }
  CompareWithFloor(state, body);
  stop();
  Verify(state, output_path(), report);
  std::filesystem::remove(output_path());
}

void Scope(benchmark::State& state) {
  WhileRecording(state, "scopes", [](int /*i*/) { GPUPROF_SCOPE("scope"); });
}

void ScopeWithNumber(benchmark::State& state) {
  WhileRecording(state, "scopes", [](int i) { GPUPROF_SCOPE("scope", i); });
}

void ScopeWithDynamicName(benchmark::State& state) {
  const std::string name = "GET /api/v1/items";
  WhileRecording(state, "scopes",
                 [&](int /*i*/) { GPUPROF_SCOPE_DYNAMIC(name); });
}

void Counter(benchmark::State& state) {
  WhileRecording(state, "counters",
                 [](int i) { GPUPROF_COUNTER("counter", i); });
}

void ScopeNotRecording(benchmark::State& state) {
  CompareWithFloor(state, [](int /*i*/) { GPUPROF_SCOPE("scope"); });
}

void Configure(benchmark::internal::Benchmark* benchmark) {
  benchmark->UseManualTime()
      ->Iterations(int64_t{200} * kBatch)
      ->Repetitions(5)
      ->DisplayAggregatesOnly();
}

BENCHMARK(Scope)->Apply(Configure);
BENCHMARK(ScopeWithNumber)->Apply(Configure);
BENCHMARK(ScopeWithDynamicName)->Apply(Configure);
BENCHMARK(Counter)->Apply(Configure);
BENCHMARK(ScopeNotRecording)->Apply(Configure);

}  // namespace
}  // namespace gpuprof

BENCHMARK_MAIN();
