// The recording checks of `gpuprof doctor`: validates the options, the output
// folder, the clock, the driver and CUPTI, and makes a trial recording on each
// GPU.
#ifndef GPUPROF_LIB_TOOLS_DOCTOR_DOCTOR_H_
#define GPUPROF_LIB_TOOLS_DOCTOR_DOCTOR_H_

#include "tools/doctor/finding.h"

namespace gpuprof::doctor {

// Unsets most GPUPROF_* variables in this process, and initialises CUDA.
void CheckRecording(const FindingCallback& report);

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_TOOLS_DOCTOR_DOCTOR_H_
