// Runs 100 kernels of a millisecond and one that never ends, and waits for it.
#include "gpuprof/gpuprof.hpp"
#include "sim/machine.h"

int main() {
  using nvsim::Call;
  { const Call first("cudaFree_v3020"); }
  const uint32_t stream = nvsim::CreateStream(/*non_blocking=*/true);
  GPUPROF_SCOPE("step");
  for (int i = 0; i < 100; ++i) {
    GPUPROF_SCOPE("assemble");
    nvsim::Launch(Call("cudaLaunchKernel_v7000"),
                  {.name = "work", .grid = {249'500, 1, 1}}, stream);
  }
  {
    GPUPROF_SCOPE("solve");
    nvsim::Launch(Call("cudaLaunchKernel_v7000"),
                  {.name = "_Z5stuckPf", .grid = {250'000'000, 3600, 1}},
                  stream);
  }
  GPUPROF_SCOPE("wait");
  nvsim::SynchronizeDevice(Call("cudaDeviceSynchronize_v3020"));
}
