// `gpuprof metrics`: lists the hardware metrics of a GPU chip, and the replay
// passes (repeated runs of a kernel) that reading them needs.
#include <memory>

#include "common/options/options.h"
#include "tools/cli/flags.h"
#include "tools/cli/print.h"
#include "tools/doctor/chip_metrics.h"

namespace gpuprof::cli {
namespace {

struct MetricsArguments {
  doctor::MetricsRequest request;
  std::string name_part;
  TableOptions tables;
};

ExitStatus RunMetrics(MetricsArguments arguments) {
  // --name searches all metrics, so it implies --all.
  arguments.request.all |= !arguments.name_part.empty();
  absl::StatusOr<analysis::Table> table =
      doctor::ListMetrics(arguments.request);
  if (!table.ok()) return Fail(table.status());
  table->FilterByName(arguments.name_part);
  arguments.tables.style = {.top_rows = 0, .width = 0};
  PrintTables({*table}, arguments.tables);
  return kSuccess;
}

}  // namespace

void AddMetrics(CLI::App& app, ExitStatus& status) {
  auto arguments = std::make_shared<MetricsArguments>();
  doctor::MetricsRequest& request = arguments->request;
  CLI::App& command = *app.add_subcommand(
      "metrics", "List the hardware counters that run --metrics can read");
  command.footer(
      "This command needs CUPTI, but no GPU.\n\n"
      "Examples:\n"
      "  gpuprof metrics --chip GH100\n"
      "  gpuprof metrics --name dram__\n"
      "  gpuprof metrics memory,flops");
  CLI::Option* metrics =
      AddOption(command, "METRICS", "", request.metrics,
                "Show the replay passes that these metrics need together");
  metrics->check([](const std::string& text) {
    return std::string(common::CheckOption("metrics", text).message());
  });
  command.add_option("--chip", request.chip,
                     "The chip, such as GA100 (default: the first GPU's)");
  command.add_flag("--all", request.all, "List every NVIDIA metric")
      ->excludes(metrics);
  AddOption(command, "--name", "TEXT", arguments->name_part,
            "List the NVIDIA metrics whose name contains this text")
      ->excludes(metrics);
  AddOption(command, "--cupti-library", "PATH", request.cupti_library,
            "The libcupti to load (default: search for one)")
      ->envname("GPUPROF_CUPTI_LIBRARY");
  AddFormat(command, arguments->tables);
  command.callback([arguments, &status] { status = RunMetrics(*arguments); });
}

}  // namespace gpuprof::cli
