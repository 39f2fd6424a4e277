// `gpuprof scaling`: analyses strong or weak scaling over runs of different
// sizes.
#include "analysis/compare/scaling.h"

#include <memory>

#include "output/html/comparison_pages.h"
#include "tools/cli/flags.h"
#include "tools/cli/job_options.h"
#include "tools/cli/output_file.h"
#include "tools/cli/recover.h"

namespace gpuprof::cli {
namespace {

struct ScalingArguments {
  JobOptions options;
  OutputOptions page;
  std::vector<uint32_t> sizes;
  bool weak = false;
};

ExitStatus RunScaling(const ScalingArguments& arguments) {
  const JobOptions& options = arguments.options;
  const std::vector<std::string>& runs = options.job.paths;
  if (runs.size() < 2) {
    throw CLI::ValidationError(
        "RUN", "give a file or folder for each of two runs or more");
  }
  if (!arguments.sizes.empty() && arguments.sizes.size() != runs.size()) {
    throw CLI::ValidationError("--sizes", "give one for each run");
  }
  RecoverBeforeReading(runs);
  const absl::StatusOr<analysis::Scaling> scaling = analysis::ComputeScaling(
      {options.job, options.filter, arguments.sizes, arguments.weak});
  if (!scaling.ok()) return Fail(scaling.status());
  std::vector<analysis::Table> tables = {scaling->runs, scaling->scopes};
  // Only the machine-readable formats also get each scope's time at each size.
  if (options.tables.format != "table") tables.push_back(scaling->scope_times);
  PrintTables(tables, options.tables);
  PrintWarnings(scaling->warnings);
  if (arguments.page.path.empty()) return kSuccess;
  const absl::Status status =
      WriteOutput(arguments.page, runs, [&](const output::Staging& out) {
        return output::WriteScalingPage(runs, *scaling, out.path());
      });
  return status.ok() ? kSuccess : Fail(status);
}

}  // namespace

void AddScaling(CLI::App& app, ExitStatus& status) {
  auto arguments = std::make_shared<ScalingArguments>();
  CLI::App& command = *app.add_subcommand(
      "scaling", "Show how a program and its scopes scale with the run size");
  command.footer(
      "Examples:\n"
      "  gpuprof scaling n1/ n2/ n4/ n8/ -o scaling.html\n"
      "  gpuprof scaling --weak --scope solve --sizes 1,8,64 a/ b/ c/");
  AddOption(command, "RUN", "", arguments->options.job.paths,
            "A trace file or folder for each run")
      ->required();
  command.add_flag(
      "--weak", arguments->weak,
      "Weak scaling: the work grows with the size (default: strong)");
  AddNumbers(command, "--sizes", arguments->sizes,
             "Each run's size (default: its ranks, GPUs or threads)", 1);
  AddOption(command, "--scope", "NAME", arguments->options.filter.scope,
            "Use the time inside this scope as the run's time");
  AddOutput(command, arguments->page, "Also write an HTML page with plots");
  AddTableOptions(command, arguments->options.tables);
  AddFilters(command, arguments->options);
  command.callback([arguments, &status] { status = RunScaling(*arguments); });
}

}  // namespace gpuprof::cli
