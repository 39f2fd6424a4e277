// A test program that starts and stops recording three times, on the simulator.
// Each window (period of recording) has three steps with one kernel each. A
// scope and a range (a named interval that need not nest) are still open when
// each window ends.
#include <unistd.h>

#include <gpuprof/gpuprof.hpp>

#include "sim/machine.h"

int main() {
  using nvsim::ApiCall;
  for (int window = 0; window < 3; ++window) {
    gpuprof::start();
    nvsim::Initialise();
    const uint32_t stream = nvsim::CreateStream(/*non_blocking=*/true);
    GPUPROF_SCOPE("window");
    const gpuprof::Range range("range");
    for (int step = 0; step < 3; ++step) {
      GPUPROF_STEP();
      GPUPROF_SCOPE("step");
      nvsim::Launch(ApiCall("cudaLaunchKernel_v7000"), {.name = "add"}, stream);
      nvsim::SynchronizeDevice(ApiCall("cudaDeviceSynchronize_v3020"));
    }
    gpuprof::stop();
    usleep(20'000);
  }
}
