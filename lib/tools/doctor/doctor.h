// Finds out, by trying, what this machine can record.
#ifndef GPUPROF_LIB_TOOLS_DOCTOR_DOCTOR_H_
#define GPUPROF_LIB_TOOLS_DOCTOR_DOCTOR_H_

#include "tools/doctor/finding.h"

namespace gpuprof::doctor {

// Changes this process's environment and initialises CUDA.
void CheckRecording(const Listener& tell);

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_TOOLS_DOCTOR_DOCTOR_H_
