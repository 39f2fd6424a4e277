// The environment variables from which CUDA and NVTX take the path of the tool
// library to load, and checks of whether that tool is gpuprof.
#ifndef GPUPROF_LIB_COMMON_OS_INJECTION_VARIABLES_H_
#define GPUPROF_LIB_COMMON_OS_INJECTION_VARIABLES_H_

#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "common/format/file_names.h"
#include "common/os/environment.h"
#include "common/os/loaded_objects.h"

namespace gpuprof::common {

// Each variable holds the path of a single tool.
inline constexpr char kCudaVariable[] = "CUDA_INJECTION64_PATH";
inline constexpr char kNvtxVariable[] = "NVTX_INJECTION64_PATH";

inline bool IsGpuprof(absl::string_view path) {
  return absl::StartsWith(format::FileName(path), "libgpuprof.so");
}

// Returns the libgpuprof.so that was loaded first. A process may have loaded
// several copies.
inline std::optional<LoadedObject> FirstCopyOfGpuprof() {
  return FindLoadedObject(
      [](const LoadedObject& object) { return IsGpuprof(object.path()); });
}

inline bool PointsToGpuprof(const char* variable) {
  return IsGpuprof(GetEnvOrEmpty(variable));
}

inline bool PointsToOtherTool(const char* variable) {
  return !GetEnvOrEmpty(variable).empty() && !PointsToGpuprof(variable);
}

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_INJECTION_VARIABLES_H_
