// Declares the subcommands of `gpuprof`, and the entry point that it shares
// with `gpuprof-mpi`. Each subcommand is defined in the file of the same name.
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
  kTooNoisy = 3,  // `diff --fail-above` cannot tell a slowdown from noise.
  // `run` could not start the program. The values are those that a shell uses.
  kCannotRun = 126,
  kNotFound = 127
};

std::string Version();

// Calls `add` to register the subcommands, parses the arguments and runs the
// subcommand that they name. Prints any error or exception.
ExitStatus RunCommand(const char* program, int argc, char** argv,
                      absl::FunctionRef<void(CLI::App&, ExitStatus&)> add);

// Each function registers one subcommand, which sets `status` when it runs. The
// `transport` of AddStats is for gpuprof-mpi, which reads on several ranks.
void AddRun(CLI::App& app, ExitStatus& status);
void AddStats(CLI::App& app, ExitStatus& status,
              reader::Transport* transport = nullptr);
void AddAdvise(CLI::App& app, ExitStatus& status);
void AddWhatIf(CLI::App& app, ExitStatus& status);
void AddReport(CLI::App& app, ExitStatus& status);
void AddView(CLI::App& app, ExitStatus& status);
void AddExport(CLI::App& app, ExitStatus& status);
void AddDiff(CLI::App& app, ExitStatus& status);
void AddScaling(CLI::App& app, ExitStatus& status);
void AddMonitor(CLI::App& app, ExitStatus& status);
void AddRecover(CLI::App& app, ExitStatus& status);
void AddCtl(CLI::App& app, ExitStatus& status);
void AddMetrics(CLI::App& app, ExitStatus& status);
void AddDoctor(CLI::App& app, ExitStatus& status);
// These two subcommands cannot fail, so they set no status.
void AddCompletion(CLI::App& app);
void AddMan(CLI::App& app);

// Prints the shell completions of the last word of `typed`, one on each line.
// `typed` is the command line after `gpuprof`.
void Complete(CLI::App& app, const std::vector<std::string>& typed);

}  // namespace gpuprof::cli

#endif  // GPUPROF_LIB_TOOLS_CLI_COMMANDS_H_
