#include "tools/run/run.h"

#include <sys/wait.h>

#include <cstring>
#include <memory>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/options/options.h"
#include "tools/cli/commands.h"
#include "tools/cli/common.h"
#include "tools/cli/run_flags.h"
#include "tools/cli/run_summary.h"
#include "common/format/file_names.h"
#include "tools/run/environment.h"
#include "tools/run/open_mpi.h"
#include "tools/run/program.h"

namespace gpuprof::cli {
namespace {

struct RunArguments {
  std::vector<std::string> command;
  bool no_summary = false;
};

std::string WhyNothingWasRecorded(const Options& options) {
  const bool chosen = options.delay.count() != 0 ||
                      options.duration.count() != 0 || !options.steps.empty() ||
                      !options.capture.empty();
  return absl::StrCat(
      "nothing was recorded: gpuprof saw no scope of its own, and no call of ",
      options.trace.empty()
          ? "CUDA, NVTX, MPI, OpenMP (with LLVM's runtime), OpenACC or OpenCL"
          : "what --trace names",
      chosen ? ", or none when --delay, --duration, --steps or --capture asked"
             : "");
}

void Conclude(const run::Run& run, const run::Ending& ending, bool injectable,
              const RunArguments& arguments) {
  const bool summary = !arguments.no_summary;
  const absl::string_view program = format::FileName(arguments.command[0]);
  const bool is_python =
      absl::StartsWith(program, "python") || program == "torchrun";
  const bool killed = WIFSIGNALED(ending.wait_status);
  const bool recorded = run.HasOwnTrace();
  // SIGKILL may have taken a ring with it.
  const bool had_nothing =
      !recorded && injectable && WTERMSIG(ending.wait_status) != SIGKILL;
  if (had_nothing) {
    const absl::Status status = run.WriteEmptyTrace(ending);
    if (!status.ok() && !run.options().quiet) Fail(status);
  }
  if (!run.speaks()) return;
  // A launcher should hear of a failure at once.
  if (summary && ending.wait_status == 0) run.AwaitOtherRanks();
  const std::vector<std::string> traces = run.Traces();
  const bool alone = run.knows_only_own_rank() && traces.size() == 1;
  if (summary && (recorded || traces.size() > 1)) PrintSummary(traces, alone);
  if (killed) {
    const int number = WTERMSIG(ending.wait_status);
    const char* name = sigabbrev_np(number);
    Say("the program was killed by " + (name != nullptr
                                            ? absl::StrCat("SIG", name)
                                            : absl::StrCat("signal ", number)));
  }
  if (had_nothing && traces.size() == 1) {
    Say(WhyNothingWasRecorded(run.options()));
    if (is_python) {
      Say("for PyTorch's modules and operators, call gpuprof.torch.start() "
          "before the loop");
    }
  }
  if (alone) {
    Say("this is rank 0 alone; each other rank has a trace of its own");
  }
  if (traces.empty()) return;
  Say(absl::StrCat(
      "wrote ", traces.size(), traces.size() == 1 ? " trace" : " traces",
      "; for more, run: gpuprof stats ", run.ArgumentsFor(traces)));
}

ExitStatus RunProgram(RunArguments arguments) {
  absl::StatusOr<run::Run> run = run::Run::Prepare(arguments.command[0]);
  if (!run.ok()) {
    Fail(run.status());
    return absl::IsInvalidArgument(run.status()) ? kWrongUsage : kFailure;
  }
  const std::filesystem::path program = run::FindProgram(arguments.command[0]);
  std::optional<run::OpenMpiEnvList> open_mpi;
  if (run::IsOpenMpiLauncher(program)) {
    open_mpi = run::ReadOpenMpiEnvList(program, arguments.command);
  }
  auto warnings = run::SetToolVariables(run->options());
  if (!warnings.ok()) return Fail(warnings.status());
  for (const std::string& variable : common::UnknownVariables()) {
    warnings->push_back(variable + " is not an option, and is ignored");
  }
  const std::string obstacle = run::WhyNotInjectable(program);
  if (!obstacle.empty()) {
    warnings->push_back(absl::StrCat(
        arguments.command[0], " runs, but cannot be recorded: ", obstacle));
  }
  if (run->speaks()) PrintWarnings(*warnings);
  if (open_mpi) {
    run::HaveOpenMpiPassOn(run::VariablesThatRanksNeed(), *open_mpi,
                           arguments.command);
  }

  const std::string earlier = program.empty() ? "" : run->MakeWay();
  if (!earlier.empty() && run->speaks()) {
    Say("the earlier run is kept as " + earlier);
  }
  const absl::StatusOr<run::Ending> ending = run::RunChild(arguments.command);
  if (!ending.ok()) {
    Fail(ending.status());
    return absl::IsNotFound(ending.status()) ? kNotFound : kCannotRun;
  }
  try {
    Conclude(*run, *ending, obstacle.empty(), arguments);
  } catch (const std::exception& error) {
    SayFailure(error);
  }
  run::EndLike(*ending);
}

}  // namespace

void AddRun(CLI::App& app, ExitStatus& status) {
  auto arguments = std::make_shared<RunArguments>();
  CLI::App& command = *app.add_subcommand(
      "run", "Record a program and its children, unchanged, and sum that up");
  command.footer(
      "It exits as the program does. The summary goes to standard error.\n\n"
      "Examples:\n"
      "  gpuprof run -- ./app --size 100\n"
      "  gpuprof run -o traces -- torchrun --nproc-per-node 8 train.py\n"
      "  mpirun -n 4 gpuprof run -o run.gpuprof --delay 30s --duration 10s -- "
      "./app\n"
      "  gpuprof run --capture range:step --steps 100:110 -- python train.py");
  AddRecordingFlags(command);
  command.add_flag("--no-summary", arguments->no_summary,
                   "Only say where the traces are");
  command
      .add_option("PROGRAM", arguments->command,
                  "The program and its arguments")
      ->required()
      ->type_name("");
  command.positionals_at_end();
  command.callback([arguments, &status] { status = RunProgram(*arguments); });
}

}  // namespace gpuprof::cli
