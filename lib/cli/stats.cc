#include "analysis/stats.h"

#include <iostream>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "cli/commands.h"
#include "cli/common.h"
#include "output/text.h"

namespace gpuprof::cli {
namespace {

struct Arguments {
  analysis::StatsRequest request;
  TableOptions tables;
};

ExitStatus Run(const Arguments& arguments) {
  const absl::StatusOr<analysis::Stats> stats =
      analysis::ComputeStats(arguments.request);
  if (!stats.ok()) return Fail(stats.status());
  PrintTables(stats->tables, arguments.tables);
  // Last, where they stay on the screen.
  std::cout.flush();
  for (const std::string& warning : stats->warnings) {
    std::cerr << "gpuprof: warning: " << output::Printable(warning) << '\n';
  }
  return kSuccess;
}

std::string CheckWholeNumber(const std::string& text) {
  uint32_t number = 0;
  return absl::SimpleAtoi(text, &number)
             ? ""
             : "\"" + text + "\" is not a whole number of zero or more";
}

// Takes one argument each time, so that a trace may follow it.
template <typename Item>
CLI::Option* AddList(CLI::App& command, const std::string& flag,
                     std::vector<Item>& items, const std::string& help) {
  return command.add_option(flag, items, help)
      ->delimiter(',')
      ->allow_extra_args(false);
}

}  // namespace

void AddStats(CLI::App& app, ExitStatus& status) {
  auto arguments = std::make_shared<Arguments>();
  analysis::StatsRequest& request = arguments->request;
  std::vector<std::string> names;
  const CLI::Validator whole_number(CheckWholeNumber, "");
  std::string footer = "Reports:\n";
  for (const analysis::ReportKind* kind : analysis::AllReports()) {
    names.emplace_back(kind->name);
    absl::StrAppendFormat(&footer, "  %-10s %s\n", kind->name, kind->summary);
  }
  footer +=
      "\nExamples:\n"
      "  gpuprof stats run.gpuprof\n"
      "  gpuprof stats traces/ --rank 0 --report scopes,kernels --format json";

  CLI::App& command = *app.add_subcommand("stats", "Sum up traces in tables");
  command.footer(footer);
  command.add_option("TRACE", request.job.paths, "Files or folders of one job")
      ->required()
      ->type_name("");
  AddList(command, "-r,--report", request.reports,
          "Reports to show; by default, those that matter")
      ->check(CLI::IsMember(names).description(""))
      ->type_name("A,B");
  AddFormat(command, arguments->tables);
  AddList(command, "--rank", request.job.ranks, "Only these ranks")
      ->check(whole_number)
      ->type_name("N,M");
  AddList(command, "--device", request.filter.devices,
          "Only work on these GPUs")
      ->check(whole_number)
      ->type_name("N,M");
  command.add_option("--name", request.filter.name_part,
                     "Only rows whose name holds this text");
  AddTime(command, "--from", request.filter.from_ns,
          "Only what begins this long after start(), or later");
  AddTime(command, "--to", request.filter.to_ns,
          "Only what begins before this");
  command
      .add_option("--top", arguments->tables.style.top_rows,
                  "Rows in a table, or 0 for all (20)")
      ->check(whole_number)
      ->type_name("N");
  command
      .add_option("--width", arguments->tables.style.width,
                  "Columns to fit tables into, or 0 for whole names")
      ->check(whole_number)
      ->type_name("N");
  command.callback([arguments, &status] {
    const analysis::Filter& filter = arguments->request.filter;
    if (filter.to_ns && filter.from_ns.value_or(0) >= *filter.to_ns) {
      throw CLI::ValidationError("--to", "it must be later than --from");
    }
    status = Run(*arguments);
  });
}

}  // namespace gpuprof::cli
