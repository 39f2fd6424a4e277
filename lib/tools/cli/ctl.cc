// `gpuprof ctl`: queries or controls a running process through its control
// socket.
#include <iostream>
#include <limits>
#include <memory>

#include "output/text/escape.h"
#include "tools/cli/flags.h"
#include "tools/cli/print.h"
#include "tools/ctl/client.h"
#include "tools/ctl/status.h"

namespace gpuprof::cli {
namespace {

struct CtlArguments {
  pid_t pid = 0;
  std::string action;
  std::string rules;
  std::string output;
  std::optional<int64_t> timeout_ns;
  TableOptions tables;
};

// Sends the action ("status", "start", "stop", "domains" or "snapshot"), and
// prints the reply. With --format table (the default), "snapshot" prints only
// the path of the saved file, and "status" shows threads only during a
// recording. Open work is GPU work that was launched and has not been seen to
// end.
ExitStatus RunCtl(const CtlArguments& arguments) {
  const ctl::Target target = {arguments.pid,
                              arguments.timeout_ns.value_or(60'000'000'000)};
  const bool is_snapshot = arguments.action == "snapshot";
  const bool is_domains = arguments.action == "domains";
  const absl::StatusOr<proto::Reply> reply =
      is_snapshot
          ? ctl::RequestSnapshot(target, arguments.output)
          : ctl::SendRequest(target, is_domains ? "domains " + arguments.rules
                                                : arguments.action);
  if (!reply.ok()) return Fail(reply.status());
  const bool is_table = arguments.tables.format == "table";
  if (is_snapshot && is_table) {
    std::cout << output::Printable(reply->path()) << '\n';
    return kSuccess;
  }
  std::vector tables = {is_domains ? ctl::DomainsTable(*reply)
                                   : ctl::ProcessTable(*reply)};
  if (arguments.action == "status" && (reply->recording() || !is_table)) {
    tables.push_back(ctl::ThreadsTable(*reply));
    if (!reply->python_threads().empty()) {
      tables.push_back(ctl::PythonStacksTable(*reply));
    }
    if (!reply->open_work().empty()) {
      tables.push_back(ctl::OpenWorkTable(*reply));
    }
  }
  PrintTables(tables, arguments.tables);
  return kSuccess;
}

}  // namespace

void AddCtl(CLI::App& app, ExitStatus& status) {
  auto arguments = std::make_shared<CtlArguments>();
  arguments->tables.style.top_rows = 0;
  CLI::App& command = *app.add_subcommand(
      "ctl", "Inspect a running process, or start, stop or save its trace");
  command.footer(
      "The process must be yours, and run with GPUPROF_CONTROL=on.\n\n"
      "Actions:\n"
      "  status     show the recording's state and each thread's open scopes\n"
      "  start      start recording, with the process's own options\n"
      "  stop       stop recording\n"
      "  domains    show the level of each domain, after applying RULES if "
      "given\n"
      "  snapshot   save the ring buffer or the trace so far, and print the "
      "file's name\n\n"
      "Examples:\n"
      "  gpuprof ctl 4711 status\n"
      "  gpuprof ctl 4711 domains solver=3,io=off\n"
      "  gpuprof ctl 4711 snapshot -o now.gpuprof");
  AddOption(command, "PID", "", arguments->pid, "The process id")
      ->required()
      ->transform(WholeNumber(1, std::numeric_limits<pid_t>::max()));
  AddOption(command, "ACTION", "", arguments->action, "See Actions below")
      ->required()
      ->check(OneOf({"status", "start", "stop", "domains", "snapshot"}));
  AddOption(command, "RULES", "", arguments->rules,
            "For domains: new levels, as in GPUPROF_DOMAINS");
  AddOption(command, "-o,--output", "PATH", arguments->output,
            "The snapshot's file or folder (default: the process's output)");
  AddFormat(command, arguments->tables);
  AddTime(command, "--timeout", arguments->timeout_ns,
          "Timeout for the reply (default: 60s)", absl::Milliseconds(1));
  command.callback([arguments, &status] {
    if (!arguments->output.empty() && arguments->action != "snapshot") {
      throw CLI::ValidationError("--output", "only a snapshot takes this flag");
    }
    if (!arguments->rules.empty() && arguments->action != "domains") {
      throw CLI::ValidationError("RULES",
                                 "only the action domains takes rules");
    }
    status = RunCtl(*arguments);
  });
}

}  // namespace gpuprof::cli
