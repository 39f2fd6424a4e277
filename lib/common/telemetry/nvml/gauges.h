// What one reading of a GPU tells.
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_NVML_GAUGES_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_NVML_GAUGES_H_

#include "common/format/telemetry.h"
#include "common/telemetry/nvml/device.h"

namespace gpuprof::telemetry {

void AddQuickGauges(Device& device, format::Sample& sample);
void AddSlowGauges(Device& device, format::Sample& sample);

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_NVML_GAUGES_H_
