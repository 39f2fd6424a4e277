// `gpuprof stats`: computes reports from a job's traces, and prints them as
// tables. gpuprof-mpi uses this subcommand too.
#include "analysis/framework/stats.h"

#include <algorithm>
#include <memory>
#include <set>

#include "absl/strings/str_format.h"
#include "analysis/trackers/argument_groups.h"
#include "tools/cli/flags.h"
#include "tools/cli/job_options.h"
#include "tools/cli/recover.h"

namespace gpuprof::cli {
namespace {

struct StatsArguments {
  JobOptions options;
  std::vector<std::string> reports;
  std::string sort_by;
};

ExitStatus RunStats(const StatsArguments& arguments) {
  const JobOptions& options = arguments.options;
  RecoverBeforeReading(options.job.paths);
  const absl::StatusOr<analysis::Stats> stats = [&] {
    // The last field, with_companions, is set only for --format table. Each
    // report that --report names is then followed by its related reports
    // (ReportKind::companions). Scripts that read JSON or CSV get only the
    // reports that they name.
    analysis::StatsRequest request = {options.job, options.filter,
                                      arguments.reports,
                                      options.tables.format == "table"};
    request.sort_by = arguments.sort_by;
    const ProgressLine progress(request.job);
    return analysis::ComputeStats(request);
  }();
  // In gpuprof-mpi, all ranks but 0 get Cancelled: rank 0 prints the result.
  if (absl::IsCancelled(stats.status())) return kSuccess;
  if (!stats.ok()) return Fail(stats.status());
  PrintTables(stats->tables, options.tables);
  PrintWarnings(stats->warnings);
  return kSuccess;
}

}  // namespace

void AddStats(CLI::App& app, ExitStatus& status, reader::Transport* transport) {
  auto arguments = std::make_shared<StatsArguments>();
  arguments->options.job.transport = transport;
  analysis::Filter& filter = arguments->options.filter;
  std::vector<std::string> names;
  std::string footer = "Reports:\n";
  for (const analysis::ReportKind* kind : analysis::AllReports()) {
    names.emplace_back(kind->name);
    absl::StrAppendFormat(&footer, "  %-17s %s\n", kind->name, kind->summary);
  }
  footer +=
      "\nExamples:\n"
      "  gpuprof stats run.gpuprof\n"
      "  gpuprof stats run.gpuprof --report critical-path --step 5\n"
      "  gpuprof stats traces/ --rank 0 --report scopes,kernels --format json";

  CLI::App& command =
      *app.add_subcommand("stats", "Summarize traces in tables");
  command.footer(footer);
  AddList(command, "-r,--report", arguments->reports,
          "Reports to show, from the list below (default: the main ones)")
      ->check(OneOf(names));
  AddJobOptions(command, arguments->options);
  command.add_option("--name", filter.name_part,
                     "Only rows whose name contains this text");
  AddList(command, "--by", filter.by,
          "Split the rows by the values of these named arguments")
      ->check(NotEmpty());
  AddRepeated(
      command, "--where", "KEY=VALUE",
      [&filter](const std::string& text) {
        const auto condition = analysis::ParseCondition(text);
        if (condition.ok()) filter.where.push_back(*condition);
        return condition.status();
      },
      "Count only events whose named argument meets this condition, such "
      "as level=2 or size>=1000; may be repeated");
  AddOption(command, "--sort", "COLUMN", arguments->sort_by,
            "Sort by this column, named as in --format csv, largest first")
      ->check(NotEmpty());
  AddOption(command, "--scope", "NAME", filter.scope,
            "Treat each instance of this scope as a step, and compute "
            "efficiency inside it");
  AddNumber(command, "--step", filter.step,
            "The step for critical-path (default: the whole trace)");
  AddTime(command, "--bin", filter.bin_ns,
          "Bin width of plots over time, such as 10ms (default: 32 to 64 bins)",
          absl::Nanoseconds(1), absl::Nanoseconds(analysis::kMaxBinNs));
  command.callback([arguments, &filter, &status] {
    const auto has_report = [&](const char* report) {
      return absl::c_linear_search(arguments->reports, report);
    };
    if (std::max(filter.by.size(), filter.where.size()) >
        analysis::kMaxArgumentKeys) {
      throw CLI::ValidationError("--by and --where",
                                 "the limit is 16 keys each");
    }
    if (std::set(filter.by.begin(), filter.by.end()).size() !=
        filter.by.size()) {
      throw CLI::ValidationError("--by", "a key is given twice");
    }
    if (filter.step && !has_report("critical-path")) {
      throw CLI::ValidationError("--step",
                                 "valid only for --report critical-path");
    }
    if (!filter.scope.empty() && !has_report("critical-path") &&
        !has_report("steps") && !has_report("ranks") &&
        !has_report("efficiency") && !has_report("flops") &&
        !has_report("flops-steps")) {
      throw CLI::ValidationError("--scope",
                                 "valid only for --report steps, ranks, "
                                 "critical-path, efficiency and flops-steps");
    }
    status = RunStats(*arguments);
  });
}

}  // namespace gpuprof::cli
