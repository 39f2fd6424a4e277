// Measures the overhead of --sample-cpu and --trace=os on LAMMPS. Plain and
// profiled runs alternate, so that changes in the machine's speed affect both.
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "command.h"
#include "recording.h"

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
)";

double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// Times whole runs of `lmp`, with and without `gpuprof run FLAG`.
void Lammps(benchmark::State& state, const char* flag) {
  const TempFolder folder;
  const std::string input = folder.path / "in.lj";
  std::ofstream(input) << kInput << "run 600\n";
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

// A LAMMPS simulation in this process, through Debian's liblammps.
class Simulation {
 public:
  Simulation() {
    void* library = dlopen("liblammps.so.0", RTLD_NOW | RTLD_GLOBAL);
    if (library == nullptr) return;
    const auto open = reinterpret_cast<void* (*)(int, const char**, void**)>(
        dlsym(library, "lammps_open_no_mpi"));
    run_ = reinterpret_cast<decltype(run_)>(
        dlsym(library, "lammps_commands_string"));
    std::array words = {"lmp", "-log", "none", "-screen", "none"};
    state_ = open(words.size(), words.data(), nullptr);
    run_(state_, kInput);
    run_(state_, "run 200");  // Until the lattice has melted.
  }

  [[nodiscard]] bool ok() const { return state_ != nullptr; }

  // Returns the seconds for twenty steps, which include one rebuild of the
  // neighbour lists.
  [[nodiscard]] double TimeSteps() const {
    const auto start = std::chrono::steady_clock::now();
    run_(state_, "run 20 pre no post no");
    return std::chrono::duration<double>(std::chrono::steady_clock::now() -
                                         start)
        .count();
  }

 private:
  void (*run_)(void*, const char*) = nullptr;
  void* state_ = nullptr;
};

// Opens a perf event that interrupts this thread at 1 kHz and records nothing,
// which is the minimum cost of any sampler. Returns its file descriptor, or -1.
int OpenBareTimer() {
  perf_event_attr timer = {};
  timer.size = sizeof(timer);
  timer.type = PERF_TYPE_SOFTWARE;
  timer.config = PERF_COUNT_SW_TASK_CLOCK;
  timer.sample_period = 1'000'000;
  timer.exclude_kernel = 1;
  return static_cast<int>(syscall(SYS_perf_event_open, &timer, 0, -1, -1, 0));
}

// A shared machine's speed varies more between two whole runs than sampling
// costs. So this benchmark switches sampling on and off twice a second, and
// excludes the time of start() and stop().
void LammpsSteps(benchmark::State& state) {
  static const Simulation kSimulation;
  if (!kSimulation.ok()) return state.SkipWithError("found no liblammps.so.0");
  double plain = 0;
  double sampled = 0;
  double timed = 0;
  bool has_timer = true;
  int64_t samples = 0;
  for ([[maybe_unused]] auto turn : state) {
    Recording recording(state);
    recording.options.sample_cpu = recording.options.quiet = true;
    plain += kSimulation.TimeSteps();
    recording.Start();
    sampled += kSimulation.TimeSteps();
    sampled += kSimulation.TimeSteps();
    stop();
    const int timer = OpenBareTimer();
    has_timer &= timer >= 0;
    timed += kSimulation.TimeSteps();
    timed += kSimulation.TimeSteps();
    if (timer >= 0) close(timer);
    plain += kSimulation.TimeSteps();
    samples += recording.Sum("samples", "self_samples");
  }
  state.counters["x_time"] = sampled / plain;
  if (has_timer) state.counters["x_bare_timer"] = timed / plain;
  state.counters["samples_a_second"] = static_cast<double>(samples) / sampled;
}

BENCHMARK(LammpsSteps)
    ->Iterations(20)
    ->Repetitions(9)
    ->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(Lammps, sample_cpu, "--sample-cpu")
    ->Iterations(11)
    ->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(Lammps, trace_os, "--trace=default,os")
    ->Iterations(11)
    ->Unit(benchmark::kSecond);

}  // namespace
}  // namespace gpuprof::bench
