// Measures what each GPUPROF_* macro costs the calling thread, through
// libgpuprof.so and while gpuprof's background thread (the drain thread) writes
// a file. The baseline, called the floor, is two reads of the cycle counter;
// see floor.h.
#include <algorithm>
#include <barrier>
#include <string>
#include <thread>
#include <vector>

#include "floor.h"
#include "recording.h"

namespace gpuprof::bench {
namespace {

// Benchmarks `body` while recording, and checks that `report` counts every
// event.
template <typename Body>
void WhileRecording(benchmark::State& state, const std::string& report,
                    Body body) {
  Recording recording(state);
  recording.Start();
  CompareWithFloor(state, body);
  recording.ExpectCount(report, state.iterations());
}

constexpr auto kScope = [](int /*i*/) { GPUPROF_SCOPE("scope"); };

void Scope(benchmark::State& state) { WhileRecording(state, "scopes", kScope); }

void ScopeWithNumber(benchmark::State& state) {
  WhileRecording(state, "scopes", [](int i) { GPUPROF_SCOPE("scope", i); });
}

void ScopeWithTwoArguments(benchmark::State& state) {
  WhileRecording(state, "scopes", [](int i) {
    GPUPROF_SCOPE("scope", arg("i", i), bytes(4096));
  });
}

GPUPROF_DOMAIN(library, "library", 2);

void ScopeInDomainThatIsOff(benchmark::State& state) {
  Recording recording(state);
  recording.Start();
  CompareWithFloor(state,
                   [](int /*i*/) { GPUPROF_SCOPE_IN(library, 2, "scope"); });
  recording.ExpectCount("scopes", 0);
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
  CompareWithFloor(state, kScope);
}

// Measures thread CPU time and not wall-clock time, because on two cores the
// drain thread has to preempt one of the two threads.
void ScopeOnTwoThreads(benchmark::State& state) {
  Recording recording(state);
  recording.Start();
  const auto cpu_ns = [](auto time_batch) {
    const int64_t begin = common::NowNs(CLOCK_THREAD_CPUTIME_ID);
    time_batch();
    return static_cast<double>(common::NowNs(CLOCK_THREAD_CPUTIME_ID) - begin);
  };
  std::barrier together(2);
  double floor_ns = 0;
  double scope_ns = 0;
  {
    const std::jthread other([&] {
      for (int64_t i = 0; i < state.max_iterations; i += kBatch) {
        together.arrive_and_wait();
        TimeFloor();
        TimeBatch(kScope);
      }
    });
    while (state.KeepRunningBatch(kBatch)) {
      together.arrive_and_wait();
      floor_ns += cpu_ns(TimeFloor);
      const double ns = cpu_ns([] { TimeBatch(kScope); });
      state.SetIterationTime(ns / 1e9);
      scope_ns += ns;
    }
  }
  recording.ExpectCount("scopes", 2 * state.iterations());
  state.counters["floor_ns"] =
      floor_ns / static_cast<double>(state.iterations());
  state.counters["ratio"] = scope_ns / floor_ns;
}

// Reports tail latencies. Each scope and each floor is timed individually, so
// both include one extra read of the cycle counter.
void ScopeTail(benchmark::State& state) {
  Recording recording(state);
  recording.Start();
  const auto ticks = [] { return common::ReadCycleCounter().value(); };
  std::vector<uint64_t> floors(state.max_iterations, 1);
  std::vector<uint64_t> scopes(state.max_iterations, 1);
  const auto time_each = [&](uint64_t* out, auto body) {
    return TimeBatch([&](int i) {
      const uint64_t before = ticks();
      body(i);
      out[i] = ticks() - before;
    });
  };
  const int64_t begin_ns = common::NowNs();
  const uint64_t begin = ticks();
  for (int64_t done = 0; state.KeepRunningBatch(kBatch); done += kBatch) {
    time_each(&floors[done], [&](int /*i*/) { ticks(), ticks(); });
    state.SetIterationTime(time_each(&scopes[done], kScope) / 1e9);
  }
  const double ns_per_tick = static_cast<double>(common::NowNs() - begin_ns) /
                             static_cast<double>(ticks() - begin);
  recording.ExpectCount("scopes", state.iterations());
  const auto tail_ns = [&](std::vector<uint64_t>& all, ptrdiff_t one_in) {
    const auto at = all.end() - std::ssize(all) / one_in;
    std::nth_element(all.begin(), at, all.end());
    return static_cast<double>(*at) * ns_per_tick;
  };
  state.counters["p99.9_ns"] = tail_ns(scopes, 1000);
  state.counters["floor_p99.9_ns"] = tail_ns(floors, 1000);
  state.counters["p99.99_ns"] = tail_ns(scopes, 10'000);
  state.counters["floor_p99.99_ns"] = tail_ns(floors, 10'000);
}

constexpr int64_t kEvents = 20'000'000;
BENCHMARK(Scope)->Apply(Runs<kEvents>);
BENCHMARK(ScopeWithNumber)->Apply(Runs<kEvents>);
BENCHMARK(ScopeWithTwoArguments)->Apply(Runs<kEvents>);
BENCHMARK(ScopeInDomainThatIsOff)->Apply(Runs<kEvents>);
BENCHMARK(ScopeWithDynamicName)->Apply(Runs<kEvents>);
BENCHMARK(Counter)->Apply(Runs<kEvents>);
BENCHMARK(ScopeNotRecording)->Apply(Runs<kEvents>);
BENCHMARK(ScopeOnTwoThreads)->Apply(Runs<kEvents>);
BENCHMARK(ScopeTail)->Apply(Runs<kEvents / 4>);

}  // namespace
}  // namespace gpuprof::bench
