// Sets the variables that bring gpuprof into the program and its children.
#ifndef GPUPROF_LIB_TOOLS_RUN_ENVIRONMENT_H_
#define GPUPROF_LIB_TOOLS_RUN_ENVIRONMENT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gpuprof/options.hpp"

namespace gpuprof::run {

// Returns warnings.
absl::StatusOr<std::vector<std::string>> SetToolVariables(
    const Options& options);

// The names of the variables that a rank on another host needs to record.
std::vector<std::string> VariablesThatRanksNeed();

}  // namespace gpuprof::run

#endif  // GPUPROF_LIB_TOOLS_RUN_ENVIRONMENT_H_
