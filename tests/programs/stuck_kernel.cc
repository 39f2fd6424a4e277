// A program with a hung GPU, on the simulator. It launches 100 kernels of 1 ms
// and one kernel of an hour, and then waits for the device. The simulator
// derives these durations from the grids: 2 us + 4 ns per block.
#include "gpuprof/gpuprof.hpp"
#include "sim/machine.h"

int main() {
  using nvsim::ApiCall;
  { const ApiCall first("cudaFree_v3020"); }
  const uint32_t stream = nvsim::CreateStream(/*non_blocking=*/true);
  GPUPROF_SCOPE("step");
  for (int i = 0; i < 100; ++i) {
    GPUPROF_SCOPE("assemble");
    nvsim::Launch(ApiCall("cudaLaunchKernel_v7000"),
                  {.name = "work", .grid = {249'500, 1, 1}}, stream);
  }
  {
    GPUPROF_SCOPE("solve");
    nvsim::Launch(ApiCall("cudaLaunchKernel_v7000"),
                  {.name = "_Z5stuckPf", .grid = {250'000'000, 3600, 1}},
                  stream);
  }
  GPUPROF_SCOPE("wait");
  nvsim::SynchronizeDevice(ApiCall("cudaDeviceSynchronize_v3020"));
}
