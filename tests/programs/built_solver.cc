// built_solver FOLDER RANKS INIT_NS WORK_NS...: writes synthetic traces of an
// MPI solver. INIT_NS is the duration of MPI_Init. WORK_NS gives the durations
// of the scope "solve": one value per rank for the first step (iteration of the
// solver), then one per rank for the second, and so on. Each step ends in an
// MPI_Allreduce, which returns kLatencyNs after the slowest rank has entered
// it.
#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "support/synthetic_job.h"

int main(int argc, char** argv) {
  constexpr int64_t kLatencyNs = 10'000;
  constexpr int64_t kInputNs = 100'000'000;
  if (argc < 5) return 2;
  const int ranks = std::stoi(argv[2]);
  const int64_t init_ns = kInputNs + std::stoll(argv[3]);
  std::vector<int64_t> work_ns;
  for (int i = 4; i < argc; ++i) work_ns.push_back(std::stoll(argv[i]));
  std::filesystem::create_directories(argv[1]);
  for (int rank = 0; rank < ranks; ++rank) {
    gpuprof::test::SyntheticRank trace(rank, ranks, "node");
    trace.Begin("main", 0);
    trace.Begin("read input", 0);
    trace.End(kInputNs);
    trace.AddCall("MPI_Init", kInputNs, init_ns);
    int64_t now_ns = init_ns;
    for (auto step = work_ns.begin(); step != work_ns.end(); step += ranks) {
      const int64_t solved_ns = now_ns + step[rank];
      trace.Begin("solve", now_ns);
      trace.End(solved_ns);
      now_ns += *std::max_element(step, step + ranks) + kLatencyNs;
      trace.Begin("time step", solved_ns);
      trace.AddCall(
          "MPI_Allreduce", solved_ns, now_ns,
          {trace.Collective(gpuprof::format::Collective::kAllReduce)});
      trace.End(now_ns);
    }
    trace.AddCall("MPI_Finalize", now_ns, now_ns + init_ns);
    trace.End(now_ns + init_ns);
    std::move(trace).Save(argv[1]);
  }
}
