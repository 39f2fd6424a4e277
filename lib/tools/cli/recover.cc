// `gpuprof recover`: completes the traces of the processes that were killed on
// this host. The other commands do so too, for the traces that they read.
#include "tools/cli/recover.h"

#include <iostream>
#include <memory>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "output/text/escape.h"
#include "tools/cli/flags.h"
#include "tools/cli/print.h"
#include "tools/recover/recover.h"

namespace gpuprof::cli {
namespace {

using Results = std::vector<absl::StatusOr<recover::Recovered>>;

// With no `paths`, recovers all traces.
Results RecoverPaths(const std::vector<std::string>& paths) {
  return recover::Recover([&](const recover::DeadTrace& trace) {
    return paths.empty() || absl::c_any_of(paths, [&](const std::string& path) {
             return recover::IsCoveredBy(trace, path);
           });
  });
}

std::string Describe(const recover::Recovered& trace) {
  return absl::StrCat("recovered the ",
                      trace.is_ring ? "ring buffer" : "last events",
                      " of process ", trace.pid, " into ", trace.file);
}

ExitStatus RunRecover(const std::vector<std::string>& paths) {
  ExitStatus status = kSuccess;
  for (const auto& result : RecoverPaths(paths)) {
    if (result.ok()) {
      std::cout << output::Printable(Describe(*result)) << '\n';
    } else {
      status = Fail(result.status());
    }
  }
  return status;
}

}  // namespace

void RecoverBeforeReading(const std::vector<std::string>& paths) {
  for (const auto& result : RecoverPaths(paths)) {
    if (!result.ok()) {
      Fail(result.status());
    } else if (result->is_ring) {
      PrintMessage(Describe(*result));
    }
  }
}

void RecoverRun(uint64_t run_id) {
  const auto is_of_run = [run_id](const recover::DeadTrace& trace) {
    return trace.run == run_id;
  };
  for (const auto& result : recover::Recover(is_of_run)) {
    if (!result.ok()) Fail(result.status());
  }
}

void AddRecover(CLI::App& app, ExitStatus& status) {
  auto paths = std::make_shared<std::vector<std::string>>();
  CLI::App& command = *app.add_subcommand(
      "recover",
      "Complete the traces of your processes that were killed on this host");
  command.footer(
      "The commands that read a trace do this by themselves. Use this command "
      "on\n"
      "the nodes of a cluster if you read the traces elsewhere.\n\n"
      "Examples:\n"
      "  gpuprof recover\n"
      "  srun --ntasks-per-node 1 gpuprof recover traces");
  AddOption(command, "TRACE", "", *paths,
            "Only these trace files or folders (default: all)");
  command.callback([paths, &status] { status = RunRecover(*paths); });
}

}  // namespace gpuprof::cli
