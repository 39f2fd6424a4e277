// Loads the activity buffers that tests/gpu/bundle/raw_buffers.cc saved from a
// real CUPTI, so that the simulator can replay them.
#ifndef GPUPROF_TESTS_SIM_RAW_BUFFERS_H_
#define GPUPROF_TESTS_SIM_RAW_BUFFERS_H_

#include <cstdint>
#include <string>
#include <vector>

namespace nvsim {

// Returns the buffers, ready to be passed to a tool: their string pointers
// point to copies of the saved strings. Sets the simulator's clock to the time
// at which the file was written. The file must come from a CUPTI with the same
// record layouts as the simulated one.
std::vector<std::vector<uint8_t>> LoadRawBuffers(const std::string& path);

}  // namespace nvsim

#endif  // GPUPROF_TESTS_SIM_RAW_BUFFERS_H_
