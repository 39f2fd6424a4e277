// Measures how many CUPTI records gpuprof's threads decode and write per second
// of their CPU time. The records come from nvsim, the simulated CUPTI of the
// tests, in shuffled order.
#include <random>
#include <string>
#include <vector>

#include "recording.h"
#include "sim/machine.h"

namespace gpuprof::bench {
namespace {

// Each iteration emits two records: a kernel and its launch call.
void CuptiRecords(benchmark::State& state) {
  std::vector<std::string> names(50);
  for (size_t i = 0; i < names.size(); ++i) {
    // As long as PyTorch's kernel names.
    names[i] = std::string(300, 'k') + std::to_string(i);
  }
  std::mt19937 random(1);
  Recording recording(state);
  recording.options.gpu = true;
  // Avoid periodic flushes, which would run the simulator on gpuprof's
  // background thread.
  recording.options.flush_interval = std::chrono::hours(1);
  // Some of gpuprof's threads outlive a repetition.
  const double earlier_ns = ProfilerThreadsCpuNs();
  recording.Start();
  while (state.KeepRunning()) {
    const nvsim::ApiCall call("cudaLaunchKernel_v7000");
    const uint64_t start = nvsim::Now() + random() % 10'000;
    nvsim::Emit({.start = start,
                 .end = start + random() % 50'000,
                 .correlation = call.correlation(),
                 .name = names[random() % names.size()],
                 .complete_at_once = true});
  }
  flush();
  const double seconds = (ProfilerThreadsCpuNs() - earlier_ns) / 1e9;
  recording.ExpectCount("kernels", state.iterations());
  state.counters["million_records_a_second"] =
      2e-6 * static_cast<double>(state.iterations()) / seconds;
}

BENCHMARK(CuptiRecords)
    ->Iterations(500'000)
    ->Repetitions(5)
    ->DisplayAggregatesOnly();

}  // namespace
}  // namespace gpuprof::bench
