// What --sample-cpu and --trace os add to LAMMPS. Plain runs alternate with
// profiled ones, so that both meet the same machine.
#include <algorithm>
#include <fstream>

#include "command.h"

namespace gpuprof::bench {
namespace {

constexpr char kInput[] = R"(
units lj
lattice fcc 0.8442
region box block 0 16 0 16 0 16
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 12345
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
fix 1 all nve
run 600
)";

double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

void Lammps(benchmark::State& state, const char* flag) {
  const Scratch folder;
  const std::string input = folder.path / "in.lj";
  std::ofstream(input) << kInput;
  const std::vector<std::string> plain = {"lmp", "-in", input, "-log", "none"};
  std::vector<std::string> profiled = {GPUPROF_COMMAND,
                                       "run",
                                       "-q",
                                       "-f",
                                       "-o",
                                       folder.path / "run.gpuprof",
                                       flag};
  profiled.insert(profiled.end(), plain.begin(), plain.end());
  std::vector<double> times;
  std::vector<double> cpu_times;
  for ([[maybe_unused]] auto pair : state) {
    const Cost without = Run(state, plain, 1);
    const Cost with = Run(state, profiled, 1);
    if (state.error_occurred()) return;
    times.push_back(with.seconds / without.seconds);
    cpu_times.push_back(with.cpu_seconds / without.cpu_seconds);
  }
  state.counters["x_time"] = Median(times);
  state.counters["x_cpu_time"] = Median(cpu_times);
}

BENCHMARK_CAPTURE(Lammps, sample_cpu, "--sample-cpu")
    ->Iterations(11)
    ->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(Lammps, trace_os, "--trace=default,os")
    ->Iterations(11)
    ->Unit(benchmark::kSecond);

}  // namespace
}  // namespace gpuprof::bench
