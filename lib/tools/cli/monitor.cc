#include "tools/monitor/monitor.h"

#include <unistd.h>

#include <cstdlib>
#include <memory>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/os/environment.h"
#include "tools/cli/choices.h"
#include "tools/cli/commands.h"
#include "tools/cli/common.h"
#include "gpuprof/gpuprof.hpp"
#include "tools/monitor/signals.h"

namespace gpuprof::cli {
namespace {

using monitor::Request;

struct MonitorArguments {
  Request request;
  std::optional<int64_t> interval_ns;
  std::string format;
  std::string output;
  std::vector<uint32_t> pids;
  bool no_programs = false;
  bool quiet = false;
};

Request::Output OutputOf(const MonitorArguments& arguments) {
  if (arguments.quiet) return Request::kNothing;
  if (arguments.format == "json") return Request::kJson;
  const char* terminal = std::getenv("TERM");
  const bool paints = isatty(STDOUT_FILENO) != 0 && terminal != nullptr &&
                      std::string(terminal) != "dumb";
  return arguments.format.empty() && paints ? Request::kScreen
                                            : Request::kLines;
}

// The others are meant for the user's programs, and could leave the monitor's
// trace empty. Returns them, each as NAME=VALUE.
std::vector<std::string> KeepOnlyVariablesOfFiles() {
  constexpr absl::string_view kOfFiles[] = {
      "GPUPROF_OVERWRITE", "GPUPROF_ROTATE", "GPUPROF_KEEP",
      "GPUPROF_FLUSH_INTERVAL", "GPUPROF_DISK_WAIT"};
  std::vector<std::string> others;
  for (const std::string& name : common::NamesOfOwnVariables()) {
    if (absl::c_linear_search(kOfFiles, name)) continue;
    others.push_back(
        absl::StrCat(name, "=", common::TextOfVariable(name.c_str())));
    unsetenv(name.c_str());
  }
  return others;
}

// The library says why if it fails.
bool StartRecording(const std::string& output, int64_t interval_ns) {
  return start({.output = output,
                .trace = "none",
                .telemetry = Telemetry::kAll,
                .telemetry_interval = std::chrono::nanoseconds(interval_ns)})
      .ok();
}

ExitStatus RunMonitor(MonitorArguments arguments) {
  Request& request = arguments.request;
  request.output = OutputOf(arguments);
  request.interval_ns = arguments.interval_ns.value_or(request.interval_ns);
  if (arguments.no_programs || !arguments.pids.empty()) {
    request.pids = arguments.pids;
  }
  const bool records = !arguments.output.empty();
  if (records) request.alert_variables = KeepOnlyVariablesOfFiles();
  monitor::BlockEndingSignals();
  absl::StatusOr<monitor::Monitor> opened = monitor::Monitor::Open(request);
  if (absl::IsInvalidArgument(opened.status())) {
    throw CLI::ValidationError("--listen",
                               std::string(opened.status().message()));
  }
  if (!opened.ok()) return Fail(opened.status());
  if (records && !StartRecording(arguments.output, request.interval_ns)) {
    return kFailure;
  }
  opened->Run();
  return stop().ok() ? kSuccess : kFailure;
}

void AddAlertFlags(CLI::App& command, Request& request) {
  const auto parse = [&request](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const absl::StatusOr<monitor::AlertRule> rule =
          monitor::AlertRule::Parse(text);
      if (!rule.ok()) {
        throw CLI::ValidationError("--alert",
                                   std::string(rule.status().message()));
      }
      request.alerts.push_back(*rule);
    }
  };
  CLI::Option* alert =
      command
          .add_option_function<std::vector<std::string>>(
              "--alert", parse,
              "Log when a rule holds, as in 'temperature>85 for 30s'")
          ->type_name("RULE");
  command
      .add_option("--alert-command", request.alert_command,
                  "Then also run this, with ALERT_RULE, ALERT_GPU, ALERT_UUID "
                  "and ALERT_VALUE set")
      ->check(NotEmpty())
      ->needs(alert)
      ->type_name("COMMAND");
  command
      .add_flag("--alert-snapshot", request.alert_snapshot,
                "Then also save the rings of your programs that have "
                "GPUPROF_CONTROL=on")
      ->needs(alert);
}

void AddPrometheusFlags(CLI::App& command, Request& request) {
  CLI::Option* listen =
      command
          .add_option("--listen", request.listen,
                      "Serve /metrics there; a port alone is on loopback")
          ->check(NotEmpty())
          ->type_name("[ADDRESS:]PORT");
  command
      .add_flag("--dcgm-names", request.series.dcgm_names,
                "Serve dcgm-exporter's names too")
      ->needs(listen);
  command
      .add_option("--max-series", request.series.most,
                  "The most series to serve (5000)")
      ->needs(listen)
      ->transform(WholeNumber(10, 1'000'000))
      ->type_name("N");
}

}  // namespace

void AddMonitor(CLI::App& app, ExitStatus& status) {
  auto arguments = std::make_shared<MonitorArguments>();
  Request& request = arguments->request;
  CLI::App& command = *app.add_subcommand(
      "monitor",
      "Watch this machine's GPUs, and your programs that are recording");
  command.footer(
      "In a terminal it shows a live view, and otherwise it prints lines.\n\n"
      "Examples:\n"
      "  gpuprof monitor\n"
      "  gpuprof monitor -q -o node.gpuprof\n"
      "  gpuprof monitor -q --listen 9400\n"
      "  gpuprof monitor --alert 'temperature>85 for 30s' --alert-snapshot");
  AddTime(command, "-i,--interval", arguments->interval_ns,
          "Between two samples (1s)", absl::Milliseconds(200), absl::Hours(1));
  AddTime(command, "-d,--duration", request.duration_ns, "End after so long");
  command.add_option("-n,--count", request.count, "End after so many samples")
      ->transform(WholeNumber(1))
      ->type_name("N");
  command
      .add_option("-f,--format", arguments->format,
                  "lines, or json: an object on each line")
      ->check(OneOf({"lines", "json"}))
      ->type_name("FORMAT");
  command.add_flag("-q,--quiet", arguments->quiet, "Print no samples");
  command
      .add_option("-o,--output", arguments->output,
                  "Also record a trace of all GPUs and the host")
      ->check(NotEmpty())
      ->type_name("PATH");
  AddList(command, "--device", request.devices,
          "Only these GPUs, as nvidia-smi numbers them")
      ->transform(WholeNumber())
      ->type_name("N,M");
  CLI::Option* pid =
      AddList(command, "--pid", arguments->pids, "Only these of your programs")
          ->transform(WholeNumber())
          ->type_name("N,M");
  command
      .add_flag("--no-programs", arguments->no_programs,
                "Do not look for your programs")
      ->excludes(pid);
  AddPrometheusFlags(command, request);
  AddAlertFlags(command, request);
  command.get_option("--alert-snapshot")->excludes("--no-programs");
  command.callback([arguments, &status] { status = RunMonitor(*arguments); });
}

}  // namespace gpuprof::cli
