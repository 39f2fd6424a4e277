#include "analysis/compare/scaling.h"

#include <memory>

#include "tools/cli/choices.h"
#include "tools/cli/job_options.h"
#include "tools/cli/output_file.h"
#include "output/html/comparison_pages.h"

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
  const absl::StatusOr<analysis::Scaling> scaling = analysis::ComputeScaling(
      {options.job, options.filter, arguments.sizes, arguments.weak});
  if (!scaling.ok()) return Fail(scaling.status());
  std::vector<analysis::Table> tables = {scaling->runs, scaling->scopes};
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
      "scaling", "Say how runs of different sizes scale, and what does not");
  command.footer(
      "Examples:\n"
      "  gpuprof scaling n1/ n2/ n4/ n8/ -o scaling.html\n"
      "  gpuprof scaling --weak --scope solve --sizes 1,8,64 a/ b/ c/");
  command
      .add_option("RUN", arguments->options.job.paths,
                  "A file or folder for each run")
      ->required()
      ->type_name("");
  command.add_flag("--weak", arguments->weak, "The work grows with the size");
  AddList(command, "--sizes", arguments->sizes,
          "The runs' sizes; by default their ranks, GPUs or threads")
      ->transform(WholeNumber(1))
      ->type_name("N,M");
  command
      .add_option("--scope", arguments->options.filter.scope,
                  "Take the time inside this scope as a run's")
      ->type_name("NAME");
  AddOutput(command, arguments->page, "Also write a page with plots");
  AddTableOptions(command, arguments->options.tables);
  AddFilters(command, arguments->options);
  command.callback([arguments, &status] { status = RunScaling(*arguments); });
}

}  // namespace gpuprof::cli
