#include "analysis/framework/stats.h"

#include <memory>

#include "absl/strings/str_format.h"
#include "tools/cli/choices.h"
#include "tools/cli/commands.h"
#include "tools/cli/job_options.h"

namespace gpuprof::cli {
namespace {

struct StatsArguments {
  JobOptions options;
  std::vector<std::string> reports;
};

ExitStatus RunStats(const StatsArguments& arguments) {
  const JobOptions& options = arguments.options;
  const absl::StatusOr<analysis::Stats> stats = [&] {
    analysis::StatsRequest request = {options.job, options.filter,
                                      arguments.reports,
                                      options.tables.format == "table"};
    const ProgressLine progress(request.job);
    return analysis::ComputeStats(request);
  }();
  if (absl::IsCancelled(stats.status())) return kSuccess;  // Another prints it.
  if (!stats.ok()) return Fail(stats.status());
  PrintTables(stats->tables, options.tables);
  PrintWarnings(stats->warnings);
  return kSuccess;
}

}  // namespace

void AddStats(CLI::App& app, ExitStatus& status, reader::Transport* team) {
  auto arguments = std::make_shared<StatsArguments>();
  arguments->options.job.team = team;
  analysis::Filter& filter = arguments->options.filter;
  std::vector<std::string> names;
  std::string footer = "Reports:\n";
  for (const analysis::ReportKind* kind : analysis::AllReports()) {
    names.emplace_back(kind->name);
    absl::StrAppendFormat(&footer, "  %-16s %s\n", kind->name, kind->summary);
  }
  footer +=
      "\nExamples:\n"
      "  gpuprof stats run.gpuprof\n"
      "  gpuprof stats run.gpuprof --report critical-path --step 5\n"
      "  gpuprof stats traces/ --rank 0 --report scopes,kernels --format json";

  CLI::App& command = *app.add_subcommand("stats", "Sum up traces in tables");
  command.footer(footer);
  AddList(command, "-r,--report", arguments->reports,
          "Reports to show; by default, those that matter")
      ->check(OneOf(names))
      ->type_name("A,B");
  AddJobOptions(command, arguments->options);
  command.add_option("--name", filter.name_part,
                     "Only rows whose name holds this text");
  command
      .add_option("--scope", filter.scope,
                  "Take each instance of this scope as a step, and give "
                  "efficiency inside it")
      ->type_name("NAME");
  command.add_option("--step", filter.step, "The step for critical-path")
      ->transform(WholeNumber())
      ->type_name("N");
  AddTime(command, "--bin", filter.bin_ns,
          "The width of a bin, for what is drawn over time",
          absl::Nanoseconds(1), absl::Nanoseconds(analysis::kWidestBinNs));
  command.callback([arguments, &filter, &status] {
    const auto asks_for = [&](const char* report) {
      return absl::c_linear_search(arguments->reports, report);
    };
    if (filter.step && !asks_for("critical-path")) {
      throw CLI::ValidationError("--step",
                                 "it is only for --report critical-path");
    }
    if (!filter.scope.empty() && !asks_for("critical-path") &&
        !asks_for("steps") && !asks_for("ranks") && !asks_for("efficiency")) {
      throw CLI::ValidationError(
          "--scope",
          "it is only for --report steps, ranks, critical-path and efficiency");
    }
    status = RunStats(*arguments);
  });
}

}  // namespace gpuprof::cli
