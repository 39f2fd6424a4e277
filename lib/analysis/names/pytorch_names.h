// Interprets the names that PyTorch's profiler gives to scopes.
#ifndef GPUPROF_LIB_ANALYSIS_NAMES_PYTORCH_NAMES_H_
#define GPUPROF_LIB_ANALYSIS_NAMES_PYTORCH_NAMES_H_

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace gpuprof::analysis {

// The domain (name category) of the scopes that stand for calls of Python
// functions.
inline constexpr char kPythonDomain[] = "python_function";

// The name of torch.profiler's scope around a step, without the step's number.
inline constexpr char kProfilerStep[] = "ProfilerStep";

// Whether this is the scope that torch.profiler puts around each step, that is,
// each training iteration.
inline bool IsProfilerStep(absl::string_view name) {
  return absl::StartsWith(name, "ProfilerStep#");
}

// Whether a name in kPythonDomain stands for a module's forward pass, as in
// "nn.Module: Linear_3".
inline bool IsModuleCall(absl::string_view name) {
  return absl::StartsWith(name, "nn.Module: ");
}

// Turns "ProfilerStep#7" into "ProfilerStep", so that all steps share a name.
// Other names are returned unchanged.
inline absl::string_view WithoutStepNumber(absl::string_view name) {
  return IsProfilerStep(name) ? name.substr(0, name.find('#')) : name;
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_NAMES_PYTORCH_NAMES_H_
