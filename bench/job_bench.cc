// Measures how `gpuprof stats` and `gpuprof advise` scale with the number of
// ranks, on synthetic jobs of 1024 and 4096 ranks. Each rank has 250 steps of a
// halo exchange and an all-reduce. Each node has eight ranks and its own clock
// offset and drift.
#include <cstdint>

#include "command.h"
#include "support/synthetic_job.h"

namespace gpuprof::bench {
namespace {

using format::Collective;

void Generate(uint32_t ranks, const std::string& folder) {
  constexpr int64_t kUs = 1000;
  for (uint32_t rank = 0; rank < ranks; ++rank) {
    const uint32_t node = rank / 8;
    const uint32_t next = (rank + 1) % ranks;
    const uint32_t previous = (rank + ranks - 1) % ranks;
    test::SyntheticRank trace(rank, ranks, absl::StrCat("node", node));
    trace.SetClockSkew(kUs * node * 97, node % 50);
    for (int64_t step = 0; step < 250; ++step) {
      const int64_t start_ns = step * 2000 * kUs;
      const int64_t solved_ns =
          start_ns + 1000 * kUs + (step * 31 + int64_t{rank} * 17) % 200 * kUs;
      trace.Begin("solve", start_ns);
      trace.End(solved_ns);
      trace.AddCall("MPI_Sendrecv", solved_ns, start_ns + 1300 * kUs,
                    {trace.Send(next, 4096), trace.Received(previous, 4096)});
      trace.AddCall("MPI_Sendrecv", start_ns + 1300 * kUs,
                    start_ns + 1320 * kUs,
                    {trace.Send(previous, 4096), trace.Received(next, 4096)});
      trace.AddCall("MPI_Allreduce", start_ns + 1330 * kUs,
                    start_ns + 1360 * kUs,
                    {trace.Collective(Collective::kAllReduce)});
    }
    std::move(trace).Save(folder);
  }
}

Cost Measure(benchmark::State& state, uint32_t ranks, const char* command) {
  const TempFolder folder;
  Generate(ranks, folder.path);
  return Run(state, {GPUPROF_COMMAND, command, folder.path}, 3);
}

void ManyRanks(benchmark::State& state, const char* command) {
  for ([[maybe_unused]] auto once : state) {
    const Cost small = Measure(state, 1024, command);
    const Cost large = Measure(state, 4096, command);
    state.counters["seconds_at_4096"] = large.seconds;
    state.counters["peak_mb_at_4096"] = large.peak_mb;
    state.counters["x_time_at_4x"] = large.seconds / small.seconds;
  }
}

BENCHMARK_CAPTURE(ManyRanks, stats, "stats")
    ->Iterations(1)
    ->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(ManyRanks, advise, "advise")
    ->Iterations(1)
    ->Unit(benchmark::kSecond);

}  // namespace
}  // namespace gpuprof::bench
