// Exposes each recording option (see gpuprof/options.hpp) as a flag of `gpuprof
// run`.
#ifndef GPUPROF_LIB_TOOLS_CLI_RUN_FLAGS_H_
#define GPUPROF_LIB_TOOLS_CLI_RUN_FLAGS_H_

#include "tools/cli/commands.h"

namespace gpuprof::cli {

// Each flag validates its value and sets the option's GPUPROF_* variable, which
// the profiled program inherits.
void AddRecordingFlags(CLI::App& command);

}  // namespace gpuprof::cli

#endif  // GPUPROF_LIB_TOOLS_CLI_RUN_FLAGS_H_
