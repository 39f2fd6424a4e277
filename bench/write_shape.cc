// write_shape SHAPE EVENTS FOLDER: writes a trace of about EVENTS events into
// FOLDER, for shapes_bench.py. Each shape stresses the reader in one way.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <gpuprof/gpuprof.hpp>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sim/machine.h"
#include "support/synthetic_job.h"

namespace {

// Draws from a fixed number of names.
class Names {
 public:
  explicit Names(int count) {
    for (int i = 0; i < count; ++i) names_.push_back(absl::StrCat("stage ", i));
  }
  const std::string& Next() { return names_[random_() % names_.size()]; }

 private:
  std::vector<std::string> names_;
  std::minstd_rand random_{7};
};

// Records scopes in rounds of ten, and calls after_round(number).
void Rounds(int64_t events, int name_count,
            const std::function<void(int64_t)>& after_round = nullptr) {
  Names names(name_count);
  for (int64_t round = 0; round < events / 10; ++round) {
    {
      GPUPROF_SCOPE("round");
      for (int i = 0; i < 9; ++i) {
        GPUPROF_SCOPE_DYNAMIC(names.Next());
      }
    }
    if (after_round) after_round(round);
  }
}

void Nest(Names& names, int depth) {
  GPUPROF_SCOPE_DYNAMIC(names.Next());
  if (depth > 1) Nest(names, depth - 1);
}

void Paths(int64_t events) {
  Names names(40);
  for (int64_t i = 0; i < events / 10; ++i) Nest(names, 10);
}

void Threads(int64_t events) {
  std::vector<std::thread> threads(250);
  for (std::thread& thread : threads) {
    thread = std::thread([events] { Rounds(events / 250, 40); });
  }
  for (std::thread& thread : threads) thread.join();
}

void OpenRanges(int64_t events) {
  std::vector<gpuprof::Range> open(std::min<int64_t>(events / 10, 100'000));
  std::minstd_rand random(7);
  for (int64_t i = 0; i < events; ++i) {
    open[random() % open.size()] = gpuprof::Range("connection");
  }
}

void Counters(int64_t events) {
  for (int64_t i = 0; i < events; ++i) GPUPROF_COUNTER("queue", i % 977);
}

// A kernel and its launch call are two events.
void Kernels(int64_t events) {
  nvsim::Initialise();
  const uint32_t stream = nvsim::CreateStream(/*non_blocking=*/true);
  Names names(40);
  for (int64_t i = 0; i < events / 2; ++i) {
    if (i % 1000 == 0) {
      nvsim::SynchronizeDevice(nvsim::ApiCall("cudaDeviceSynchronize_v3020"));
      GPUPROF_STEP();
      gpuprof::flush();
    }
    nvsim::Launch(nvsim::ApiCall("cudaLaunchKernel_v7000"),
                  {.name = names.Next(), .grid = {1, 1, 1}}, stream);
  }
}

// Each event is a call of MPI: an exchange in a ring, or an all-reduce.
void Ranks(int64_t events, uint32_t ranks, const std::string& folder) {
  for (uint32_t rank = 0; rank < ranks; ++rank) {
    gpuprof::test::SyntheticRank trace(rank, ranks,
                                       absl::StrCat("node", rank / 8));
    for (int64_t step = 0; step < events / ranks / 2; ++step) {
      const int64_t start_ns = step * 1'000'000;
      trace.AddCall("MPI_Sendrecv", start_ns + (step + rank) % 50 * 1000,
                    start_ns + 100'000,
                    {trace.Send((rank + 1) % ranks, 4096),
                     trace.Received((rank + ranks - 1) % ranks, 4096)});
      trace.AddCall(
          "MPI_Allreduce", start_ns + 200'000, start_ns + 230'000,
          {trace.Collective(gpuprof::format::Collective::kAllReduce)});
    }
    std::move(trace).Save(folder);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::string shape = argv[1];
  const int64_t events = std::strtoll(argv[2], nullptr, 10);
  const std::string folder = argv[3];
  if (shape == "mpi" || shape == "ranks") {
    Ranks(events, shape == "mpi" ? 16 : events / 20, folder);
    return 0;
  }
  const std::map<std::string, std::function<void(int64_t)>> shapes = {
      {"scopes", [](int64_t n) { Rounds(n, 40); }},
      {"names", [](int64_t n) { Rounds(n, 100'000); }},
      {"steps",
       [](int64_t n) { Rounds(n, 40, [](int64_t) { GPUPROF_STEP(); }); }},
      {"chunks",
       [](int64_t n) { Rounds(n, 40, [](int64_t) { gpuprof::flush(); }); }},
      {"paths", Paths},
      {"threads", Threads},
      {"ranges", OpenRanges},
      {"counters", Counters},
      {"kernels", Kernels}};
  const auto found = shapes.find(shape);
  if (found == shapes.end()) return 2;
  gpuprof::Options options;
  options.output = folder + "/run.gpuprof";
  options.on_full = gpuprof::OnFull::kBlock;
  const gpuprof::Session session(options);
  found->second(events);
}
