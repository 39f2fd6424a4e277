// `gpuprof monitor`: defines the flags, starts the optional telemetry
// recording, and runs the loop in tools/monitor.
#include "tools/monitor/monitor.h"

#include <unistd.h>

#include <cstdlib>
#include <memory>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/os/environment.h"
#include "gpuprof/gpuprof.hpp"
#include "tools/cli/flags.h"
#include "tools/cli/print.h"
#include "tools/monitor/signals.h"

namespace gpuprof::cli {
namespace {

using monitor::Request;

struct MonitorArguments {
  Request request;
  std::optional<int64_t> interval_ns;
  std::optional<int64_t> hang_after_ns;
  std::string format;
  std::string output;
  std::vector<uint32_t> pids;
  bool no_programs = false;
  bool quiet = false;
};

// Without --quiet or --format, shows the full-screen live view on a terminal,
// and otherwise prints plain lines of text.
Request::Output ChooseOutput(const MonitorArguments& arguments) {
  if (arguments.quiet) return Request::kNothing;
  if (arguments.format == "json") return Request::kJson;
  const char* terminal = std::getenv("TERM");
  const bool is_terminal = isatty(STDOUT_FILENO) != 0 && terminal != nullptr &&
                           std::string(terminal) != "dumb";
  return arguments.format.empty() && is_terminal ? Request::kScreen
                                                 : Request::kLines;
}

// Unsets all GPUPROF_* variables except those about trace files, because the
// rest are meant for the user's programs and could leave the monitor's own
// trace empty. Returns the removed variables as NAME=VALUE, so that the command
// of --alert-command can still be given them.
std::vector<std::string> UnsetRecordingVariables() {
  constexpr absl::string_view kFileVariables[] = {
      "GPUPROF_OVERWRITE", "GPUPROF_ROTATE", "GPUPROF_KEEP",
      "GPUPROF_FLUSH_INTERVAL", "GPUPROF_DISK_WAIT"};
  std::vector<std::string> removed;
  for (const std::string& name : common::GpuprofEnvNames()) {
    if (absl::c_linear_search(kFileVariables, name)) continue;
    removed.push_back(
        absl::StrCat(name, "=", common::GetEnvOrEmpty(name.c_str())));
    unsetenv(name.c_str());
  }
  return removed;
}

// For --output: records a trace that has only telemetry, the periodic samples
// of all GPUs and the host. On failure, gpuprof::start prints the reason.
bool StartRecording(const std::string& output, int64_t interval_ns) {
  return start({.output = output,
                .trace = "none",
                .telemetry = Telemetry::kAll,
                .telemetry_interval = std::chrono::nanoseconds(interval_ns)})
      .ok();
}

ExitStatus RunMonitor(MonitorArguments arguments) {
  Request& request = arguments.request;
  request.output = ChooseOutput(arguments);
  request.interval_ns = arguments.interval_ns.value_or(request.interval_ns);
  request.hang_after_ns =
      arguments.hang_after_ns.value_or(request.hang_after_ns);
  if (request.job.empty() && request.alerts.empty() &&
      (!request.alert_command.empty() || request.alert_snapshot)) {
    throw CLI::RequiresError(
        request.alert_snapshot ? "--alert-snapshot" : "--alert-command",
        "--alert or a JOB");
  }
  // The monitor follows no process if request.pids is an empty list, and all
  // processes if it is nullopt.
  if (arguments.no_programs || !arguments.pids.empty()) {
    request.pids = arguments.pids;
  }
  const bool has_output = !arguments.output.empty();
  if (has_output) request.alert_variables = UnsetRecordingVariables();
  monitor::BlockExitSignals();
  absl::StatusOr<monitor::Monitor> opened = monitor::Monitor::Open(request);
  if (absl::IsInvalidArgument(opened.status())) {
    throw CLI::ValidationError("--listen",
                               std::string(opened.status().message()));
  }
  if (!opened.ok()) return Fail(opened.status());
  if (has_output && !StartRecording(arguments.output, request.interval_ns)) {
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
  command
      .add_option_function<std::vector<std::string>>(
          "--alert", parse,
          "Alert when a rule holds, such as 'temperature>85 for 30s'")
      ->type_name("RULE");
  AddOption(command, "--alert-command", "COMMAND", request.alert_command,
            "On an alert, run this shell command with ALERT_RULE, "
            "ALERT_MESSAGE, ALERT_GPU, ALERT_RANK and more set")
      ->check(NotEmpty());
  command.add_flag("--alert-snapshot", request.alert_snapshot,
                   "On an alert, save the ring buffers of the job's ranks, or "
                   "of your programs that have GPUPROF_CONTROL=on");
}

void AddPrometheusFlags(CLI::App& command, Request& request) {
  CLI::Option* listen =
      AddOption(command, "--listen", "[ADDRESS:]PORT", request.listen,
                "Serve Prometheus metrics (default address: 127.0.0.1)");
  listen->check(NotEmpty());
  command
      .add_flag("--dcgm-names", request.series.dcgm_names,
                "Also serve dcgm-exporter's metric names")
      ->needs(listen);
  AddNumber(command, "--max-series", request.series.max_series,
            "Maximum time series to serve (default: 5000)", 10, 1'000'000)
      ->needs(listen);
}

}  // namespace

void AddMonitor(CLI::App& app, ExitStatus& status) {
  auto arguments = std::make_shared<MonitorArguments>();
  Request& request = arguments->request;
  CLI::App& command = *app.add_subcommand(
      "monitor",
      "Watch this machine's GPUs and your recordings, or a whole running job");
  command.footer(
      "In a terminal it shows a live view, and otherwise it prints lines.\n\n"
      "Examples:\n"
      "  gpuprof monitor\n"
      "  gpuprof monitor -q -o node.gpuprof\n"
      "  gpuprof monitor -q --listen 9400\n"
      "  gpuprof monitor --alert 'temperature>85 for 30s' --alert-snapshot\n"
      "  gpuprof monitor traces --hang-after 5min --alert-snapshot");
  CLI::Option* job =
      AddOption(command, "JOB", "", request.job,
                "The shared folder or output name of a running job to follow")
          ->check(NotEmpty());
  AddTime(
      command, "--hang-after", arguments->hang_after_ns,
      "Alert when no rank of JOB makes progress for this long (default: 1min)",
      absl::Seconds(1));
  command.get_option("--hang-after")->needs(job);
  AddTime(command, "-i,--interval", arguments->interval_ns,
          "Sampling interval (default: 1s)", absl::Milliseconds(200),
          absl::Hours(1));
  AddTime(command, "-d,--duration", request.duration_ns,
          "Exit after this time, such as 10min (default: run until Ctrl-C)");
  AddNumber(command, "-n,--count", request.count, "Exit after N samples", 1);
  AddOption(command, "-f,--format", "FORMAT", arguments->format,
            "Print lines, or json (JSON Lines), instead of the live view")
      ->check(OneOf({"lines", "json"}));
  command.add_flag("-q,--quiet", arguments->quiet, "Print no samples");
  AddOption(command, "-o,--output", "PATH", arguments->output,
            "Also record a trace of all GPUs and the host")
      ->check(NotEmpty());
  AddNumbers(command, "--device", request.devices,
             "Show only these GPUs, by nvidia-smi's index (default: all)");
  CLI::Option* pid =
      AddNumbers(command, "--pid", arguments->pids,
                 "Show only these processes (default: all yours)");
  command
      .add_flag("--no-programs", arguments->no_programs,
                "Show only the GPUs and the host, and no processes")
      ->excludes(pid);
  AddPrometheusFlags(command, request);
  AddAlertFlags(command, request);
  command.get_option("--alert-snapshot")->excludes("--no-programs");
  for (const char* flag : {"--output", "--device", "--pid", "--no-programs"}) {
    job->excludes(flag);
  }
  command.callback([arguments, &status] { status = RunMonitor(*arguments); });
}

}  // namespace gpuprof::cli
