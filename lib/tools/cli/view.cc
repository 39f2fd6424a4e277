// `gpuprof view`: serves the page of `gpuprof report`, with every event.
#include <unistd.h>

#include <array>
#include <cstdio>
#include <memory>
#include <string>

#include "absl/strings/str_format.h"
#include "common/clock/ticks.h"
#include "tools/cli/job_options.h"
#include "tools/cli/recover.h"
#include "tools/monitor/signals.h"
#include "tools/view/viewer.h"

namespace gpuprof::cli {
namespace {

struct ViewArguments {
  JobOptions options;
  std::string step_scope;
  uint32_t port = 0;
};

void PrintAddress(int port, const std::string& token) {
  std::array<char, 256> host = {};
  gethostname(host.data(), host.size() - 1);
  absl::PrintF(
      "Open http://127.0.0.1:%1$d/?token=%2$s\n"
      "On another machine, first run: ssh -N -L %1$d:127.0.0.1:%1$d %3$s\n"
      "Press Ctrl-C to stop.\n",
      port, token, host.data());
  std::fflush(stdout);
}

ExitStatus RunView(ViewArguments arguments) {
  JobOptions& options = arguments.options;
  RecoverBeforeReading(options.job.paths);
  auto progress = std::make_unique<ProgressLine>(options.job);
  view::Viewer viewer(options.job, options.filter, arguments.step_scope);
  const absl::Status status = viewer.Read();
  progress = nullptr;
  if (!status.ok()) return Fail(status);
  PrintWarnings(viewer.warnings());
  monitor::BlockExitSignals();
  const auto server =
      view::HttpServer::Listen(static_cast<uint16_t>(arguments.port),
                               [&viewer](const view::Request& request) {
                                 return viewer.Answer(request);
                               });
  if (!server.ok()) return Fail(server.status());
  PrintAddress((*server)->port(), viewer.token());
  while (monitor::SleepUntil(common::NowNs() + 1'000'000'000)) {
  }
  return kSuccess;
}

}  // namespace

void AddView(CLI::App& app, ExitStatus& status) {
  auto arguments = std::make_shared<ViewArguments>();
  CLI::App& command = *app.add_subcommand(
      "view", "Serve the HTML report, with every event of a long trace");
  command.footer(
      "Examples:\n"
      "  gpuprof view traces/\n"
      "  gpuprof view run.gpuprof --port 8700");
  AddTraces(command, arguments->options);
  AddNumber(command, "--port", arguments->port,
            "The port on 127.0.0.1 (default: any free port)", 1, UINT16_MAX);
  AddFilters(command, arguments->options);
  AddOption(command, "--scope", "NAME", arguments->step_scope,
            "Treat each instance of this scope as a step in the heat map of "
            "ranks by steps");
  command.callback([arguments, &status] { status = RunView(*arguments); });
}

}  // namespace gpuprof::cli
