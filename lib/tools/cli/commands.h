// Each command is defined in the file of its name.
#ifndef GPUPROF_LIB_TOOLS_CLI_COMMANDS_H_
#define GPUPROF_LIB_TOOLS_CLI_COMMANDS_H_

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "reader/job/job.h"

namespace gpuprof::cli {

enum ExitStatus {
  kSuccess = 0,
  kFailure = 1,
  kWrongUsage = 2,
  kTooNoisy = 3,  // The gate of `diff` cannot tell.
  // As a shell has them.
  kCannotRun = 126,
  kNotFound = 127
};

std::string Version();

// Runs the one of those that `add` adds which the arguments name.
ExitStatus RunCommand(const char* program, int argc, char** argv,
                      absl::FunctionRef<void(CLI::App&, ExitStatus&)> add);

// Each adds a subcommand, which sets `status` when it runs.
void AddRun(CLI::App& app, ExitStatus& status);
void AddStats(CLI::App& app, ExitStatus& status, reader::Transport* team = nullptr);
void AddAdvise(CLI::App& app, ExitStatus& status);
void AddReport(CLI::App& app, ExitStatus& status);
void AddExport(CLI::App& app, ExitStatus& status);
void AddDiff(CLI::App& app, ExitStatus& status);
void AddScaling(CLI::App& app, ExitStatus& status);
void AddMonitor(CLI::App& app, ExitStatus& status);
void AddCtl(CLI::App& app, ExitStatus& status);
void AddMetrics(CLI::App& app, ExitStatus& status);
void AddDoctor(CLI::App& app, ExitStatus& status);
// These two cannot fail.
void AddCompletion(CLI::App& app);
void AddMan(CLI::App& app);

// Prints what may stand in place of the last of the words after `gpuprof`.
void Complete(CLI::App& app, const std::vector<std::string>& typed);

}  // namespace gpuprof::cli

#endif  // GPUPROF_LIB_TOOLS_CLI_COMMANDS_H_
