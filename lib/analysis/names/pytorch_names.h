// What the names of PyTorch's scopes say.
#ifndef GPUPROF_LIB_ANALYSIS_NAMES_PYTORCH_NAMES_H_
#define GPUPROF_LIB_ANALYSIS_NAMES_PYTORCH_NAMES_H_

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace gpuprof::analysis {

inline constexpr char kPythonDomain[] = "python_function";

inline bool IsProfilerStep(absl::string_view name) {
  return absl::StartsWith(name, "ProfilerStep#");
}

// So that all steps have one name.
inline absl::string_view WithoutStepNumber(absl::string_view name) {
  return IsProfilerStep(name) ? name.substr(0, name.find('#')) : name;
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_NAMES_PYTORCH_NAMES_H_
