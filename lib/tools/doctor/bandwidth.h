// `gpuprof doctor --bandwidth`: measures the copy bandwidth between each pair
// of GPUs, in both directions.
#ifndef GPUPROF_LIB_TOOLS_DOCTOR_BANDWIDTH_H_
#define GPUPROF_LIB_TOOLS_DOCTOR_BANDWIDTH_H_

#include "tools/doctor/finding.h"

namespace gpuprof::doctor {

// Reports one finding for each direction of each pair. Initialises CUDA.
void CheckBandwidth(const FindingCallback& report);

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_TOOLS_DOCTOR_BANDWIDTH_H_
