// Captures a CUDA graph on the simulator, and replays it 3 times in the same
// recording window and twice in a second one. In each replay, "attention" has
// kernels of 100 us and 20 us, "mlp" inside "block" one of 300 us, and a kernel
// of 10 us is in no scope of its own.
#include <gpuprof/gpuprof.hpp>

#include "sim/machine.h"

namespace {

using nvsim::ApiCall;

void Launch(const char* kernel, int us, uint32_t stream) {
  nvsim::Launch(ApiCall("cudaLaunchKernel_v7000"),
                {.name = kernel, .grid = {(us - 2) * 250, 1, 1}}, stream);
}

uint32_t Capture(uint32_t stream) {
  GPUPROF_SCOPE("warm up");
  nvsim::BeginCapture(ApiCall("cudaStreamBeginCapture_v10000"), stream);
  {
    GPUPROF_SCOPE("block", gpuprof::arg("layer", 7));
    {
      GPUPROF_SCOPE("attention");
      Launch("scores", 100, stream);
      Launch("shared", 20, stream);
    }
    GPUPROF_SCOPE("mlp");
    Launch("shared", 300, stream);
  }
  Launch("last", 10, stream);
  const uint32_t graph =
      nvsim::EndCapture(ApiCall("cudaStreamEndCapture_v10000"), stream);
  nvsim::InstantiateGraph(ApiCall("cudaGraphInstantiate_v12000"), graph);
  return graph;
}

void Replay(uint32_t graph, uint32_t stream, int times) {
  for (int i = 0; i < times; ++i) {
    GPUPROF_SCOPE("replay");
    nvsim::LaunchGraph(ApiCall("cudaGraphLaunch_v10000"), graph, stream);
  }
  nvsim::SynchronizeDevice(ApiCall("cudaDeviceSynchronize_v3020"));
}

}  // namespace

int main() {
  uint32_t stream = 0;
  uint32_t graph = 0;
  {
    const gpuprof::Session session;
    nvsim::Initialise();
    stream = nvsim::CreateStream(/*non_blocking=*/true);
    graph = Capture(stream);
    Replay(graph, stream, 3);
  }
  const gpuprof::Session session;
  Replay(graph, stream, 2);
}
