#include <memory>

#include "common/options/options.h"
#include "tools/cli/commands.h"
#include "tools/cli/common.h"
#include "tools/doctor/chip_metrics.h"

namespace gpuprof::cli {
namespace {

struct MetricsArguments {
  doctor::MetricsRequest request;
  std::string name_part;
  TableOptions tables;
};

ExitStatus RunMetrics(MetricsArguments arguments) {
  arguments.request.all |= !arguments.name_part.empty();
  absl::StatusOr<analysis::Table> table =
      doctor::ListMetrics(arguments.request);
  if (!table.ok()) return Fail(table.status());
  table->KeepNamesWith(arguments.name_part);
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
      "It needs CUPTI, but no GPU.\n\n"
      "Examples:\n"
      "  gpuprof metrics --chip GH100\n"
      "  gpuprof metrics --name dram__\n"
      "  gpuprof metrics memory,flops");
  CLI::Option* metrics =
      command
          .add_option("METRICS", request.metrics,
                      "Say how many passes these need together")
          ->check([](const std::string& text) {
            return std::string(common::CheckOption("metrics", text).message());
          })
          ->type_name("");
  command.add_option("--chip", request.chip, "Such as GA100 (the first GPU's)");
  command.add_flag("--all", request.all, "Every metric, by NVIDIA's name")
      ->excludes(metrics);
  command
      .add_option("--name", arguments->name_part,
                  "Those of them whose name holds this text")
      ->excludes(metrics);
  command
      .add_option("--cupti-library", request.cupti_library,
                  "The libcupti to load")
      ->envname("GPUPROF_CUPTI_LIBRARY")
      ->type_name("PATH");
  AddFormat(command, arguments->tables);
  command.callback([arguments, &status] { status = RunMetrics(*arguments); });
}

}  // namespace gpuprof::cli
