// `gpuprof whatif`: predicts how a job's run time would change if, for example,
// a kernel were faster or the ranks were balanced. It replays the dependencies
// in the job's traces with the changed times.
#include "analysis/graph/whatif.h"

#include <memory>

#include "tools/cli/commands.h"
#include "tools/cli/flags.h"
#include "tools/cli/job_options.h"
#include "tools/cli/recover.h"

namespace gpuprof::cli {
namespace {

struct WhatIfArguments {
  JobOptions options;
  std::vector<std::string> scales;  // Not parsed yet.
  analysis::WhatIfChanges changes;
};

ExitStatus RunWhatIf(WhatIfArguments arguments) {
  for (const std::string& text : arguments.scales) {
    auto scale = analysis::WhatIfChanges::Scale::Parse(text);
    if (!scale.ok()) {
      throw CLI::ValidationError("--scale",
                                 std::string(scale.status().message()));
    }
    arguments.changes.scales.push_back(*std::move(scale));
  }
  JobOptions& options = arguments.options;
  RecoverBeforeReading(options.job.paths);
  const absl::StatusOr<analysis::Stats> stats = [&] {
    const ProgressLine progress(options.job);
    return analysis::ComputeWhatIf(options.job, options.filter,
                                   arguments.changes);
  }();
  if (!stats.ok()) return Fail(stats.status());
  PrintTables(stats->tables, options.tables);
  PrintWarnings(stats->warnings);
  return kSuccess;
}

}  // namespace

void AddWhatIf(CLI::App& app, ExitStatus& status) {
  auto arguments = std::make_shared<WhatIfArguments>();
  CLI::App& command = *app.add_subcommand(
      "whatif", "Predict the run time after a change, by replaying the trace");
  command.footer(
      "NAME is a scope, an operator or a kernel. All changes apply "
      "together.\n\n"
      "Examples:\n"
      "  gpuprof whatif traces/ --scale solve=0.5\n"
      "  gpuprof whatif traces/ --balance solve --ideal-network");
  AddOption(command, "--scale", "NAME[@RANK]=FACTOR", arguments->scales,
            "Multiply the time in NAME by FACTOR, on all ranks or only on RANK")
      ->allow_extra_args(false);
  AddOption(command, "--balance", "NAME", arguments->changes.balanced,
            "Divide the time in NAME evenly among the ranks, in each step")
      ->allow_extra_args(false)
      ->check(NotEmpty());
  command.add_flag(
      "--ideal-network", arguments->changes.has_ideal_network,
      "Let transfers take no time, so that ranks only wait for each other");
  AddJobOptions(command, arguments->options);
  command.callback([arguments, &status] { status = RunWhatIf(*arguments); });
}

}  // namespace gpuprof::cli
