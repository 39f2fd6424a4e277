// cut_workload [FEATURE...]: records 60 steps of at least 10 ms on the
// simulator, each in chunks of its own. It has what a reader that skips chunks
// could get wrong: scopes and ranges that last for several
// steps, a graph that is captured and memory that is allocated at the start, a
// backlog of kernels, and a kernel that first runs late. The features are:
//
//   ranges    100 further ranges that stay open
//   windows   recording stops and starts again after step 20
//   numbers   the program numbers its steps from step 10 on
//   requests  each step belongs to a request that lasts 15 steps
//   threads   a second thread marks a step too
#include <unistd.h>

#include <gpuprof/gpuprof.hpp>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "sim/machine.h"

namespace {

using nvsim::ApiCall;

void Launch(const char* kernel, int us, uint32_t stream) {
  nvsim::Launch(ApiCall("cudaLaunchKernel_v7000"),
                {.name = kernel, .grid = {(us - 2) * 250, 1, 1}}, stream);
}

uint32_t Capture(uint32_t stream) {
  nvsim::BeginCapture(ApiCall("cudaStreamBeginCapture_v10000"), stream);
  {
    GPUPROF_SCOPE("captured");
    Launch("node", 100, stream);
  }
  const uint32_t graph =
      nvsim::EndCapture(ApiCall("cudaStreamEndCapture_v10000"), stream);
  nvsim::InstantiateGraph(ApiCall("cudaGraphInstantiate_v12000"), graph);
  return graph;
}

void RunStep(int step, uint32_t graph, uint32_t stream) {
  GPUPROF_SCOPE("round");
  if (step % 25 == 5) {
    GPUPROF_SCOPE("allocate");
    nvsim::Allocate(ApiCall("cudaMalloc_v3020"), 1 << 20,
                    nvsim::Memory::kDevice);
  }
  nvsim::LaunchGraph(ApiCall("cudaGraphLaunch_v10000"), graph, stream);
  if (step % 12 == 8) Launch("backlog", 45'000, stream);
  usleep(10'000);
  Launch(step < 33 ? "early" : "late", 300 + step, stream);
  GPUPROF_COUNTER("loss", 1.0 / (step + 1));
  if (step % 7 == 0) GPUPROF_MARK("checkpoint");
}

}  // namespace

int main(int argc, char** argv) {
  const std::set<std::string> features(argv + 1, argv + argc);
  gpuprof::start();
  nvsim::Initialise();
  const uint32_t stream = nvsim::CreateStream(/*non_blocking=*/true);
  const uint32_t graph = Capture(stream);
  std::vector<gpuprof::Range> connections;
  while (features.contains("ranges") && connections.size() < 100) {
    connections.emplace_back("connection");
  }
  std::optional<gpuprof::Range> range;
  GPUPROF_SCOPE("main");
  for (int step = 0; step < 60;) {
    GPUPROF_SCOPE("epoch");
    for (const int end = step + 15; step < end; ++step) {
      if (step == 10 && features.contains("numbers")) {
        GPUPROF_COUNTER("next step", 1000);
      }
      GPUPROF_STEP();
      if (step % 9 == 0) range.emplace("transfer");
      if (features.contains("requests")) {
        GPUPROF_SCOPE("serve", gpuprof::request(end));
      }
      RunStep(step, graph, stream);
      if (step == 5 && features.contains("threads")) {
        std::thread([] { GPUPROF_STEP(); }).join();
      }
      gpuprof::flush();
      if (step == 20 && features.contains("windows")) {
        gpuprof::stop();
        gpuprof::start();
      }
    }
  }
  nvsim::SynchronizeDevice(ApiCall("cudaDeviceSynchronize_v3020"));
  gpuprof::stop();
}
