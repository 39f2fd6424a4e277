// Reads a GPU's gauges: the metrics that need only one reading, unlike those in
// rates.h. Metrics that the GPU does not support are left out.
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_NVML_GAUGES_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_NVML_GAUGES_H_

#include "common/format/telemetry.h"
#include "common/telemetry/nvml/device.h"

namespace gpuprof::telemetry {

// Adds utilization, memory, power, temperature, SM clock and throttle reasons.
void AddFastGauges(Device& device, format::Sample& sample);
// Adds limits, memory clock and temperature, encoder and decoder utilization,
// and error counts.
void AddSlowGauges(Device& device, format::Sample& sample);

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_NVML_GAUGES_H_
