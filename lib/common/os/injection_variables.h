// The variables that tell other libraries which tool to load.
#ifndef GPUPROF_LIB_COMMON_OS_INJECTION_VARIABLES_H_
#define GPUPROF_LIB_COMMON_OS_INJECTION_VARIABLES_H_

#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "common/os/loaded_objects.h"
#include "common/os/environment.h"
#include "common/format/file_names.h"

namespace gpuprof::common {

// Each of these names one tool.
inline constexpr char kCudaVariable[] = "CUDA_INJECTION64_PATH";
inline constexpr char kNvtxVariable[] = "NVTX_INJECTION64_PATH";

inline bool IsGpuprof(absl::string_view path) {
  return absl::StartsWith(format::FileName(path), "libgpuprof.so");
}

// A process may hold several copies of libgpuprof.so.
inline std::optional<LoadedObject> FirstCopyOfGpuprof() {
  return FindLoadedObject(
      [](const LoadedObject& object) { return IsGpuprof(object.path()); });
}

inline bool NamesGpuprof(const char* variable) {
  return IsGpuprof(TextOfVariable(variable));
}

inline bool NamesOtherTool(const char* variable) {
  return !TextOfVariable(variable).empty() && !NamesGpuprof(variable);
}

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_INJECTION_VARIABLES_H_
