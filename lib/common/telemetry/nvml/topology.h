// Describes a GPU: its identity, its PCIe link and NVLinks, and its distance to
// the other GPUs.
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_NVML_TOPOLOGY_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_NVML_TOPOLOGY_H_

#include <map>

#include "common/format/telemetry.h"
#include "common/telemetry/nvml/device.h"

namespace gpuprof::telemetry {

// `devices` maps NVML indices to all accessible GPUs, including `index`.
format::PhysicalGpu DescribeGpu(uint32_t index,
                                const std::map<uint32_t, Device*>& devices);

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_NVML_TOPOLOGY_H_
