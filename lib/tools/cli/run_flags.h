// The recording options as flags of `gpuprof run`.
#ifndef GPUPROF_LIB_TOOLS_CLI_RUN_FLAGS_H_
#define GPUPROF_LIB_TOOLS_CLI_RUN_FLAGS_H_

#include "tools/cli/commands.h"

namespace gpuprof::cli {

// Each flag sets its option's variable.
void AddRecordingFlags(CLI::App& command);

}  // namespace gpuprof::cli

#endif  // GPUPROF_LIB_TOOLS_CLI_RUN_FLAGS_H_
