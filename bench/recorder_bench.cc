// Measures the costs of recording other than the macros themselves: background
// CPU time, trace size, memory, the time to start and stop, and the data lost
// when the process is killed.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <random>
#include <thread>

#include "floor.h"
#include "recording.h"
#include "workload.h"

namespace gpuprof::bench {
namespace {

using common::NowNs;
using std::chrono_literals::operator""ms;

double SecondsSince(int64_t begin_ns) {
  return static_cast<double>(NowNs() - begin_ns) / 1e9;
}

void Scopes(int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    GPUPROF_SCOPE("scope");
  }
}

// Records scopes as fast as possible, and reports the CPU time of gpuprof's
// threads per scope.
void FlatOut(benchmark::State& state) {
  Recording recording(state);
  recording.Start();
  while (state.KeepRunningBatch(state.max_iterations)) {
    const int64_t begin = NowNs();
    Scopes(state.max_iterations);
    state.SetIterationTime(SecondsSince(begin));
  }
  flush();
  state.counters["drain_ns"] =
      ProfilerThreadsCpuNs() / static_cast<double>(state.iterations());
  state.counters["floor_ns"] = TimeFloor() / kBatch;
  recording.ExpectCount("scopes", state.iterations());
}

// Reports the CPU use of gpuprof's threads at one scope every 100 ms, with and
// without the control socket.
void Quiet(benchmark::State& state) {
  Recording recording(state);
  recording.options.control = state.range(0) != 0;
  recording.Start();
  const double cpu_before = ProfilerThreadsCpuNs();
  const int64_t begin = NowNs();
  while (state.KeepRunning()) {
    GPUPROF_SCOPE("scope");
    std::this_thread::sleep_for(100ms);
  }
  state.counters["percent_of_a_core"] =
      (ProfilerThreadsCpuNs() - cpu_before) / 1e7 / SecondsSince(begin);
  recording.ExpectCount("scopes", state.iterations());
}

// Reports the bytes of trace file per scope, for the workload of workload.h.
void TraceSize(benchmark::State& state) {
  Recording recording(state);
  recording.Start();
  while (state.KeepRunningBatch(state.max_iterations)) {
    RunWorkload(state.max_iterations, state.range(0) != 0, [](int64_t ns) {
      for (const int64_t end = NowNs() + ns; NowNs() < end;) {
      }
    });
  }
  recording.ExpectCount("scopes", state.iterations());
  state.counters["bytes_each"] =
      recording.file_bytes() / static_cast<double>(state.iterations());
}

// Each iteration creates a new file. On a machine without a driver, start()
// also searches for CUDA, as it does by default.
void StartAndStop(benchmark::State& state) {
  double start_seconds = 0;
  double stop_seconds = 0;
  double longest = 0;
  const auto timed = [&](auto action) {
    const int64_t begin = NowNs();
    action();
    longest = std::max(longest, SecondsSince(begin));
    return SecondsSince(begin);
  };
  while (state.KeepRunning()) {
    Recording recording(state);
    recording.options.gpu = dlopen("libcuda.so.1", RTLD_LAZY) == nullptr;
    recording.options.quiet = true;
    start_seconds += timed([&] { recording.Start(); });
    Scopes(1000);
    stop_seconds += timed(stop);
  }
  const auto times = static_cast<double>(state.iterations());
  state.counters["start_ms"] = start_seconds * 1e3 / times;
  state.counters["stop_ms"] = stop_seconds * 1e3 / times;
  state.counters["longest_ms"] = longest * 1e3;
}

double ResidentMiB() {
  double size = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20);
}

// Reports how much resident memory recording adds after 10^8 and 10^9 scopes,
// and after stop().
void Memory(benchmark::State& state) {
  Recording recording(state);
  const double before = ResidentMiB();
  recording.Start();
  const auto held = [before] {
    std::this_thread::sleep_for(3500ms);
    return ResidentMiB() - before;
  };
  while (state.KeepRunning()) {
    Scopes(100'000'000);
    state.counters["MiB_after_1e8"] = held();
    Scopes(900'000'000);
    state.counters["MiB_after_1e9"] = held();
  }
  stop();
  state.counters["MiB_after_stop"] = ResidentMiB() - before;
  state.counters["dropped"] =
      static_cast<double>(recording.Sum("overview", "dropped_scopes"));
}

// Memory runs first, before other benchmarks leave freed memory that it could
// reuse.
BENCHMARK(Memory)->Iterations(1);
BENCHMARK(FlatOut)->Apply(Runs<20'000'000>);
BENCHMARK(TraceSize)->ArgName("shuffled")->Arg(0)->Arg(1)->Iterations(200'000);
BENCHMARK(StartAndStop)->Iterations(200);
// Quiet runs last, because its control socket stays open.
BENCHMARK(Quiet)->ArgName("control")->Arg(0)->Arg(1)->Iterations(50);

}  // namespace
}  // namespace gpuprof::bench
