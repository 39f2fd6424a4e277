// `gpuprof advise`: checks a job's traces (those of all processes of one run)
// for performance problems, and prints the findings.
#include <iostream>
#include <memory>

#include "analysis/advice/advice.h"
#include "output/terminal/findings.h"
#include "tools/cli/commands.h"
#include "tools/cli/job_options.h"
#include "tools/cli/recover.h"

namespace gpuprof::cli {
namespace {

ExitStatus RunAdvise(JobOptions options) {
  RecoverBeforeReading(options.job.paths);
  const absl::StatusOr<analysis::Advice> advice = [&] {
    const ProgressLine progress(options.job);
    return analysis::ComputeAdvice(options.job, options.filter);
  }();
  if (!advice.ok()) return Fail(advice.status());
  if (options.tables.format == "table") {
    output::WriteFindings(advice->findings, options.tables.style, std::cout);
  } else {
    PrintTables({advice->findings}, options.tables);
  }
  PrintWarnings(advice->warnings);
  return kSuccess;
}

}  // namespace

void AddAdvise(CLI::App& app, ExitStatus& status) {
  auto options = std::make_shared<JobOptions>();
  CLI::App& command = *app.add_subcommand(
      "advise", "List performance problems and fixes, largest saving first");
  command.footer(
      "Examples:\n"
      "  gpuprof advise run.gpuprof\n"
      "  gpuprof advise traces/ --from 30s --format json");
  AddJobOptions(command, *options);
  command.callback([options, &status] { status = RunAdvise(*options); });
}

}  // namespace gpuprof::cli
