// How many CUPTI records gpuprof's threads decode and write in a second of
// their processor time. The records come from the simulator, in shuffled order.
#include <random>
#include <string>
#include <vector>

#include "sim/machine.h"
#include "trial.h"

namespace gpuprof::bench {
namespace {

// Each iteration is a kernel and its launch call.
void CuptiRecords(benchmark::State& state) {
  std::vector<std::string> names(50);
  for (size_t i = 0; i < names.size(); ++i) {
    names[i] = std::string(300, 'k') + std::to_string(i);  // As PyTorch's are.
  }
  std::mt19937 random(1);
  Trial trial(state);
  trial.options.gpu = true;
  // A flush would run the simulator on the drain thread.
  trial.options.flush_interval = std::chrono::hours(1);
  trial.Start();
  while (state.KeepRunning()) {
    const nvsim::Call call("cudaLaunchKernel_v7000");
    const uint64_t start = nvsim::Now() + random() % 10'000;
    nvsim::Emit({.start = start,
                 .end = start + random() % 50'000,
                 .correlation = call.correlation(),
                 .name = names[random() % names.size()],
                 .complete_at_once = true});
  }
  flush();
  const double seconds = OwnThreadsCpuNs() / 1e9;
  trial.Expect("kernels", state.iterations());
  state.counters["million_records_a_second"] =
      2e-6 * static_cast<double>(state.iterations()) / seconds;
}

BENCHMARK(CuptiRecords)
    ->Iterations(500'000)
    ->Repetitions(5)
    ->DisplayAggregatesOnly();

}  // namespace
}  // namespace gpuprof::bench
