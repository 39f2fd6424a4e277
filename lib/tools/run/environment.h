// Sets the environment variables through which `gpuprof run` injects gpuprof
// into a program and its children: LD_PRELOAD, and the tool variables of CUDA,
// NVTX, OpenMP, OpenACC and OpenCL.
#ifndef GPUPROF_LIB_TOOLS_RUN_ENVIRONMENT_H_
#define GPUPROF_LIB_TOOLS_RUN_ENVIRONMENT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gpuprof/options.hpp"

namespace gpuprof::run {

// Sets the variables in this process, for the child to inherit. Returns
// warnings for the user.
absl::StatusOr<std::vector<std::string>> SetInjectionVariables(
    const Options& options);

// Makes each Python process start gpuprof.torch at `level` when it imports
// PyTorch; see startup/sitecustomize.py.
absl::Status InjectIntoPyTorch(const std::string& level);

// The names of the variables that a launcher must forward to ranks on other
// hosts, so that those ranks are recorded too.
std::vector<std::string> VariablesToForward();

}  // namespace gpuprof::run

#endif  // GPUPROF_LIB_TOOLS_RUN_ENVIRONMENT_H_
