// Declares work and requests around kernels of the simulator, whose durations
// are known: 2 us + 4 ns for each block.
#include <gpuprof/gpuprof.hpp>
#include <vector>

#include "sim/machine.h"

namespace {

void Launch(const char* kernel, int us) {
  nvsim::Launch(nvsim::ApiCall("cudaLaunchKernel_v7000"),
                {.name = kernel, .grid = {(us - 2) * 250, 1, 1}}, 0);
}

void Wait() {
  nvsim::SynchronizeDevice(nvsim::ApiCall("cudaDeviceSynchronize_v3020"));
}

}  // namespace

int main() {
  using gpuprof::arg;
  const gpuprof::Session session;
  nvsim::Initialise();
  for (int level = 0; level < 2; ++level) {
    GPUPROF_SCOPE("axpy", arg("level", level), gpuprof::bytes(6e9),
                  gpuprof::flops<float>(1e9));
    {
      GPUPROF_SCOPE("inner");
      Launch("axpy_kernel", 4000 + 4000 * level);
    }
    Wait();
  }
  {
    GPUPROF_SCOPE("launch only", gpuprof::items(1000));
    Launch("long_kernel", 500'000);
  }
  Wait();
  // Request 1 has 100 us of its own, and a quarter of the batch's 1,000 us.
  GPUPROF_SCOPE("handle", gpuprof::request(1));
  Launch("embed", 100);
  const std::vector<int64_t> ids = {1, 2, 3, 4};
  GPUPROF_SCOPE("decode", gpuprof::requests(ids));
  Launch("attention", 1000);
  Wait();
}
