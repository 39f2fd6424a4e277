// replay_raw_buffers FILE: records the CUPTI buffers that
// tests/gpu/bundle/raw_buffers.cc saved in FILE, as if the simulated CUPTI had
// filled them.
#include "gpuprof/gpuprof.hpp"
#include "sim/machine.h"

int main(int argc, char** argv) {
  nvsim::Initialise();
  if (argc != 2 || !gpuprof::start().ok()) return 2;
  nvsim::GetTracer()->ReplayRawBuffers(argv[1]);
  return gpuprof::stop().ok() ? 0 : 1;
}
