// Times a copy between each two GPUs.
#ifndef GPUPROF_LIB_TOOLS_DOCTOR_BANDWIDTH_H_
#define GPUPROF_LIB_TOOLS_DOCTOR_BANDWIDTH_H_

#include "tools/doctor/finding.h"

namespace gpuprof::doctor {

// Initialises CUDA.
void CheckBandwidth(const Listener& tell);

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_TOOLS_DOCTOR_BANDWIDTH_H_
