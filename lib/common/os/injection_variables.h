// The environment variables from which CUDA and NVTX take the path of the tool
// library to load, and checks of whether that tool is gpuprof.
#ifndef GPUPROF_LIB_COMMON_OS_INJECTION_VARIABLES_H_
#define GPUPROF_LIB_COMMON_OS_INJECTION_VARIABLES_H_

#include "common/os/environment.h"
#include "common/os/gpuprof_copies.h"

namespace gpuprof::common {

// Each variable holds the path of a single tool.
inline constexpr char kCudaVariable[] = "CUDA_INJECTION64_PATH";
inline constexpr char kNvtxVariable[] = "NVTX_INJECTION64_PATH";

// `gpuprof run --torch` passes its level to sitecustomize.py in this variable.
inline constexpr char kTorchVariable[] = "GPUPROF_TORCH";

inline bool PointsToGpuprof(const char* variable) {
  return IsGpuprof(GetEnvOrEmpty(variable));
}

inline bool PointsToOtherTool(const char* variable) {
  return !GetEnvOrEmpty(variable).empty() && !PointsToGpuprof(variable);
}

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_INJECTION_VARIABLES_H_
