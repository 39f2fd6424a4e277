// Records a little of each kind of GPU work, on the simulator.
#include <gpuprof/gpuprof.hpp>
#include <vector>

#include "sim/machine.h"

int main() {
  using nvsim::Call;
  constexpr size_t kBytes = 4096;
  gpuprof::start();
  nvsim::Initialise();
  std::vector<char> host(kBytes);
  const uint32_t stream = nvsim::CreateStream(/*non_blocking=*/true);
  for (const nvsim::Memory kind : {nvsim::kDevice, nvsim::kManaged}) {
    GPUPROF_SCOPE("round");
    const gpuprof::Range range("range");
    void* memory = nvsim::Allocate(Call("cudaMalloc_v3020"), kBytes, kind);
    nvsim::Fill(Call("cudaMemset_v3020"), memory, 0, kBytes, stream);
    nvsim::Launch(Call("cudaLaunchKernel_v7000"), {.name = "_Z3addIfEvPT_"},
                  stream);
    nvsim::Copy(Call("cudaMemcpy_v3020"), host.data(), memory, kBytes, stream,
                /*asynchronous=*/false);
    nvsim::SynchronizeDevice(Call("cudaDeviceSynchronize_v3020"));
    nvsim::Free(Call("cudaFree_v3020"), memory);
    gpuprof::flush();
  }
}
