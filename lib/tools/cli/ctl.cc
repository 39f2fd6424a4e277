#include <iostream>
#include <limits>
#include <memory>

#include "tools/cli/choices.h"
#include "tools/cli/commands.h"
#include "tools/cli/common.h"
#include "output/text/escape.h"
#include "tools/ctl/client.h"
#include "tools/ctl/status.h"

namespace gpuprof::cli {
namespace {

struct CtlArguments {
  pid_t pid = 0;
  std::string action;
  std::string output;
  std::optional<int64_t> timeout_ns;
  TableOptions tables;
};

ExitStatus RunCtl(const CtlArguments& arguments) {
  const ctl::Target target = {arguments.pid,
                                 arguments.timeout_ns.value_or(60'000'000'000)};
  const bool snapshot = arguments.action == "snapshot";
  const absl::StatusOr<proto::Reply> reply =
      snapshot ? ctl::AskForSnapshot(target, arguments.output)
               : ctl::Ask(target, arguments.action);
  if (!reply.ok()) return Fail(reply.status());
  const bool for_people = arguments.tables.format == "table";
  if (snapshot && for_people) {
    std::cout << output::Printable(reply->path()) << '\n';
    return kSuccess;
  }
  std::vector tables = {ctl::ProcessTable(*reply)};
  if (arguments.action == "status" && (reply->recording() || !for_people)) {
    tables.push_back(ctl::ThreadsTable(*reply));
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
      "ctl", "Look into a running process, or start, stop or save its trace");
  command.footer(
      "The process must be yours, and run with GPUPROF_CONTROL=on.\n\n"
      "Actions:\n"
      "  status     whether it records, and where every thread stands\n"
      "  start      begin recording, with the options that it has\n"
      "  stop       end recording\n"
      "  snapshot   save the ring or the trace so far, and print the file's "
      "name\n\n"
      "Examples:\n"
      "  gpuprof ctl 4711 status\n"
      "  gpuprof ctl 4711 snapshot -o now.gpuprof");
  command.add_option("PID", arguments->pid, "The process, by its number")
      ->required()
      ->transform(WholeNumber(1, std::numeric_limits<pid_t>::max()))
      ->type_name("");
  command.add_option("ACTION", arguments->action, "What to do")
      ->required()
      ->check(OneOf({"status", "start", "stop", "snapshot"}))
      ->type_name("");
  command
      .add_option(
          "-o,--output", arguments->output,
          "The snapshot's file or folder; by default, the process's own")
      ->type_name("PATH");
  AddFormat(command, arguments->tables);
  AddTime(command, "--timeout", arguments->timeout_ns,
          "How long to wait for an answer (60s)", absl::Milliseconds(1));
  command.callback([arguments, &status] {
    if (!arguments->output.empty() && arguments->action != "snapshot") {
      throw CLI::ValidationError("--output", "only a snapshot has one");
    }
    status = RunCtl(*arguments);
  });
}

}  // namespace gpuprof::cli
