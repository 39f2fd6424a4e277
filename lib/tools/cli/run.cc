// `gpuprof run`: injects gpuprof into a program, runs it, prints a summary of
// its traces, and exits as the program did. The individual steps are
// implemented in tools/run.
#include "tools/run/run.h"

#include <sys/wait.h>

#include <cstring>
#include <memory>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/endings/phrases.h"
#include "common/format/file_names.h"
#include "common/options/options.h"
#include "tools/cli/flags.h"
#include "tools/cli/print.h"
#include "tools/cli/recover.h"
#include "tools/cli/run_flags.h"
#include "tools/cli/run_summary.h"
#include "tools/run/environment.h"
#include "tools/run/open_mpi.h"
#include "tools/run/program.h"

namespace gpuprof::cli {
namespace {

struct RunArguments {
  std::vector<std::string> command;
  bool no_summary = false;
  bool torch = false;
  std::string torch_level;

  [[nodiscard]] bool records_torch() const {
    return torch || !torch_level.empty();
  }
};

// Explains an empty trace. `has_window` means that options limited the
// recording to a part of the run, which may have missed the events.
std::string WhyNothingWasRecorded(const Options& options) {
  const bool has_window = options.delay.count() != 0 ||
                          options.duration.count() != 0 ||
                          !options.steps.empty() || !options.capture.empty();
  return absl::StrCat(
      "nothing was recorded: the program had no gpuprof scope and made no call "
      "to ",
      options.trace.empty()
          ? "CUDA, NVTX, MPI, OpenMP (with LLVM's runtime), OpenACC or OpenCL"
          : "the APIs that --trace names",
      has_window ? ", at least within --delay, --duration, --steps or --capture"
                 : "");
}

// After the program has ended: writes an empty trace if it left none, and
// prints the summary and where the traces are. `injectable` is false if gpuprof
// could not be preloaded into the program. No empty trace is written then,
// since it would wrongly say that the program did nothing.
void FinishRun(const run::Run& run, const run::ChildExit& child_exit,
               bool injectable, const RunArguments& arguments) {
  const bool summary = !arguments.no_summary;
  const absl::string_view program = format::FileName(arguments.command[0]);
  const bool is_python =
      absl::StartsWith(program, "python") || program == "torchrun";
  const bool killed = WIFSIGNALED(child_exit.wait_status);
  RecoverRun(run.id());
  const bool recorded = run.HasOwnTrace();
  // `is_empty` says that the program had nothing to record. After SIGKILL a
  // missing trace does not mean that there were no events: with --ring, they
  // are held in memory until exit, and are lost if there was no journal.
  const bool is_empty =
      !recorded && injectable && WTERMSIG(child_exit.wait_status) != SIGKILL;
  if (is_empty) {
    const absl::Status status = run.WriteEmptyTrace(child_exit);
    if (!status.ok() && !run.options().quiet) Fail(status);
  }
  if (!run.should_print()) return;
  // If the program failed, do not wait for the other ranks, so that the
  // launcher (such as mpirun) learns of the failure at once.
  if (summary && child_exit.wait_status == 0) run.WaitForOtherRanks();
  const std::vector<std::string> traces = run.Traces();
  // Under some launchers the other ranks' traces cannot be identified.
  const bool own_rank_only = run.knows_only_own_rank() && traces.size() == 1;
  if (summary && (recorded || traces.size() > 1)) {
    PrintSummary(traces, own_rank_only);
  }
  if (killed) {
    const format::Ending ending = {.kind = format::Ending::Kind::kSignal,
                                   .code = WTERMSIG(child_exit.wait_status)};
    PrintMessage("the program was killed by " +
                 analysis::EndingName(ending, /*has_code=*/true));
  }
  if (is_empty && traces.size() == 1) {
    PrintMessage(WhyNothingWasRecorded(run.options()));
    if (is_python && !arguments.records_torch()) {
      PrintMessage("for PyTorch's steps, modules and operators, add --torch");
    }
  }
  if (own_rank_only) {
    PrintMessage(
        "this covers only rank 0; each other rank has a trace of its own");
  }
  if (traces.empty()) return;
  PrintMessage(absl::StrCat(
      "wrote ", traces.size(), traces.size() == 1 ? " trace" : " traces",
      "; for more, run: gpuprof stats ", run.TracesAsArguments(traces)));
}

// Returns only if the program could not be started. Otherwise this process ends
// in ExitLike.
ExitStatus RunProgram(RunArguments arguments) {
  absl::StatusOr<run::Run> run = run::Run::Prepare(arguments.command[0]);
  if (!run.ok()) {
    Fail(run.status());
    return absl::IsInvalidArgument(run.status()) ? kWrongUsage : kFailure;
  }
  const std::filesystem::path program = run::FindProgram(arguments.command[0]);
  // Open MPI's mpirun must be told to pass gpuprof's variables to other hosts.
  // mpirun's settings are read by running ompi_info. Do that before
  // SetInjectionVariables, or ompi_info would be recorded too.
  std::optional<run::OpenMpiEnvList> open_mpi;
  if (run::IsOpenMpiLauncher(program)) {
    open_mpi = run::ReadOpenMpiEnvList(program, arguments.command);
  }
  auto warnings = run::SetInjectionVariables(run->options());
  if (!warnings.ok()) return Fail(warnings.status());
  if (arguments.records_torch()) {
    const absl::Status status = run::InjectIntoPyTorch(
        arguments.torch_level.empty() ? "operators" : arguments.torch_level);
    if (!status.ok()) return Fail(status);
  }
  for (const std::string& variable : common::UnknownVariables()) {
    warnings->push_back(variable + " is not an option, and is ignored");
  }
  const std::string obstacle = run::WhyNotInjectable(program);
  if (!obstacle.empty()) {
    warnings->push_back(absl::StrCat(
        arguments.command[0], " runs, but cannot be recorded: ", obstacle));
  }
  if (run->should_print()) PrintWarnings(*warnings);
  if (open_mpi) {
    run::ForwardThroughOpenMpi(run::VariablesToForward(), *open_mpi,
                               arguments.command);
  }

  const std::string earlier = program.empty() ? "" : run->MoveEarlierRunAside();
  if (!earlier.empty() && run->should_print()) {
    PrintMessage("the earlier run is kept as " + earlier);
  }
  const absl::StatusOr<run::ChildExit> child_exit =
      run::RunChild(arguments.command);
  if (!child_exit.ok()) {
    Fail(child_exit.status());
    return absl::IsNotFound(child_exit.status()) ? kNotFound : kCannotRun;
  }
  // A failure of the summary must not change the program's exit status.
  try {
    FinishRun(*run, *child_exit, obstacle.empty(), arguments);
  } catch (const std::exception& error) {
    PrintException(error);
  }
  run::ExitLike(*child_exit);
}

}  // namespace

void AddRun(CLI::App& app, ExitStatus& status) {
  auto arguments = std::make_shared<RunArguments>();
  CLI::App& command = *app.add_subcommand(
      "run", "Profile an unmodified program and its child processes");
  command.footer(
      "The exit status is the program's. The summary goes to standard error.\n"
      "TIME takes a unit: ns, us, ms, s, min or h. SIZE is in bytes, K, M, G "
      "or T.\n"
      "Placeholders: %h host, %p process id, %r rank, %q{VAR} a variable.\n\n"
      "Examples:\n"
      "  gpuprof run -- ./app --size 100\n"
      "  gpuprof run --torch -o traces -- torchrun train.py\n"
      "  mpirun -n 4 gpuprof run -o run.gpuprof --delay 30s --duration 10s -- "
      "./app\n"
      "  gpuprof run --capture range:step --steps 100:110 -- python train.py");
  AddRecordingFlags(command);
  command.add_flag("--torch", arguments->torch,
                   "Record the steps, modules and operators of an unchanged "
                   "PyTorch script");
  command
      .add_option(
          "--torch-level", arguments->torch_level,
          "Like --torch, down to: phases, modules or operators (default)")
      ->check(OneOf({"phases", "modules", "operators"}))
      ->type_name("LEVEL");
  command.add_flag("--no-summary", arguments->no_summary,
                   "Print only where the traces are, and no summary");
  AddOption(command, "PROGRAM", "", arguments->command,
            "The program and its arguments")
      ->required();
  command.positionals_at_end();
  command.callback([arguments, &status] { status = RunProgram(*arguments); });
}

}  // namespace gpuprof::cli
