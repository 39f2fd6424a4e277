// What a GPU is, and what it is wired to.
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_NVML_TOPOLOGY_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_NVML_TOPOLOGY_H_

#include <map>

#include "common/format/telemetry.h"
#include "common/telemetry/nvml/device.h"

namespace gpuprof::telemetry {

// `all` is by index, and has that GPU too.
format::PhysicalGpu DescribeBoard(uint32_t index,
                                  const std::map<uint32_t, Device*>& all);

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_NVML_TOPOLOGY_H_
