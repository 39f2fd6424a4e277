// Reads the buffers that the bundle's raw_buffers saved from a CUPTI.
#ifndef GPUPROF_TESTS_SIM_RAW_BUFFERS_H_
#define GPUPROF_TESTS_SIM_RAW_BUFFERS_H_

#include <cstdint>
#include <string>
#include <vector>

namespace nvsim {

// Each is ready for a tool: its pointers lead to copies of their strings. The
// machine's clock is set to the time at which the file was written. The file
// has to be from a CUPTI with the same layouts as this one.
std::vector<std::vector<uint8_t>> LoadRawBuffers(const std::string& path);

}  // namespace nvsim

#endif  // GPUPROF_TESTS_SIM_RAW_BUFFERS_H_
