// Measures the CPU time that telemetry sampling adds to an idle recording, in
// percent of one core. run.sh runs it with the simulated NVML.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <gpuprof/gpuprof.hpp>
#include <thread>

#include "analysis/framework/stats.h"
#include "common/clock/ticks.h"

namespace gpuprof::bench {
namespace {

using common::NowNs;

// Returns the process's CPU use over 10 s of recording, after 1 s of warm-up.
double PercentOfCore(const Options& options) {
  start(options);
  std::this_thread::sleep_for(std::chrono::seconds(1));
  const int64_t used_ns = NowNs(CLOCK_PROCESS_CPUTIME_ID);
  const int64_t start_ns = NowNs();
  std::this_thread::sleep_for(std::chrono::seconds(10));
  const double percent =
      100.0 * static_cast<double>(NowNs(CLOCK_PROCESS_CPUTIME_ID) - used_ns) /
      static_cast<double>(NowNs() - start_ns);
  stop();
  return percent;
}

void SamplingAtTenHertz(benchmark::State& state) {
  const std::string stem = std::filesystem::temp_directory_path() /
                           ("telemetry-" + std::to_string(getpid()));
  Options options = {.overwrite = true, .quiet = true, .trace = "none"};
  while (state.KeepRunning()) {
    options.output = stem + "-off.gpuprof";
    const double without = PercentOfCore(options);
    std::filesystem::remove(options.output);
    options.output = stem + ".gpuprof";
    options.telemetry = Telemetry::kAll;
    state.counters["added_percent"] = PercentOfCore(options) - without;
    const absl::StatusOr<analysis::Stats> stats =
        analysis::ComputeStats({{{options.output}}, {}, {"telemetry"}});
    if (!stats.ok() || stats->tables[0].rows.empty()) {
      return state.SkipWithError("no GPU was sampled");
    }
    const auto gpus = static_cast<double>(stats->tables[0].rows.size());
    const auto samples = static_cast<double>(stats->tables[0].SumOf("samples"));
    state.counters["gpus"] = gpus;
    state.counters["samples_of_each"] = samples / gpus;
    state.counters["bytes_a_sample"] =
        static_cast<double>(std::filesystem::file_size(options.output)) /
        samples;
    std::filesystem::remove(options.output);
  }
}

BENCHMARK(SamplingAtTenHertz)->Iterations(1)->ReportAggregatesOnly();

}  // namespace
}  // namespace gpuprof::bench
