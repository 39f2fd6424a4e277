// Chooses the output name and the run id of one `gpuprof run`, and finds the
// run's trace files after the program has ended. The run id is a number that
// the processes of the run inherit and store in their traces, which
// distinguishes their files from those of other runs.
#include "tools/run/run.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <thread>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "common/clock/clock_pair.h"
#include "common/clock/ticks.h"
#include "common/format/file_names.h"
#include "common/format/host_chunk.h"
#include "common/format/shell_quote.h"
#include "common/identity/launch_id.h"
#include "common/identity/process_info.h"
#include "common/options/options.h"
#include "common/trace_files/earlier_run.h"
#include "common/trace_files/output_name.h"
#include "common/trace_files/placeholders.h"
#include "tools/run/output_glob.h"

namespace gpuprof::run {
namespace {

namespace fs = std::filesystem;
using common::NowNs;
using format::kFileEnding;

constexpr int64_t kRankTimeoutNs = 5'000'000'000;

// The files that the output name `path` covers: the file itself, which sorts
// first, and the files that the recorder derives from that name for each rank,
// or for each part of a trace that --rotate splits.
std::vector<std::string> FilesOfName(const fs::path& path) {
  std::vector<std::string> files =
      format::SiblingFiles(path, [&](const std::string& file) {
        return format::IsFileOfTrace(path.filename().string(), file);
      });
  absl::c_sort(files);
  return files;
}

// `path` as a user would type it: relative if it is inside the current folder,
// and quoted if a shell needs that.
std::string DisplayPath(const fs::path& path) {
  std::error_code error;
  std::string text = path.lexically_relative(fs::current_path(error));
  if (text.empty() || absl::StartsWith(text, "..")) text = path;
  const bool is_shell_safe = absl::c_all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("./_-+", c);
  });
  return is_shell_safe ? text : format::QuotedForShell(text);
}

}  // namespace

absl::StatusOr<Run> Run::Prepare(const std::string& program) {
  Run run;
  absl::Status status = common::ReadOptions({}, run.options_);
  if (!status.ok()) return status;
  run.self_ = common::DescribeThisProcess();
  run.self_.program = fs::path(program).filename();
  const std::optional<uint64_t> launch_id =
      run.is_rank() ? common::LaunchId() : std::nullopt;
  run.shares_run_id_ = launch_id.has_value();
  run.info_ = {launch_id.value_or(common::RandomId()), NowNs(CLOCK_REALTIME)};
  run.start_ns_ = NowNs();
  const std::string output = run.options_.output;
  run.ChooseOutput();
  status = run.CheckNames();
  if (!status.ok()) return status;
  // One mpirun may run `gpuprof run` several times in sequence, as from a
  // script, and each would derive the same run id from mpirun's variables. Skip
  // the ids for which this rank already has a trace, from an earlier program;
  // every rank skips the same number, so the ranks still agree.
  while (run.shares_run_id_ && NameIncludesRank(run.options_.output) &&
         run.HasOwnTrace()) {
    run.info_.id = common::NextRunId(run.info_.id);
    run.options_.output = output;
    run.ChooseOutput();
  }
  setenv("GPUPROF_OUTPUT", run.options_.output.c_str(), 1);
  setenv(common::kRunVariable, run.info_.Text().c_str(), 1);
  return run;
}

std::optional<std::string> Run::SingleOutputFile() const {
  return is_rank() || !absl::EndsWith(options_.output, kFileEnding)
             ? std::nullopt
             : LiteralPath(options_.output);
}

void Run::ChooseOutput() {
  std::string& output = options_.output;
  // The default is PROGRAM.HOST.PID.gpuprof. Ranks need a common name, so they
  // use PROGRAM.jobXXXXXX.gpuprof, with the top 24 bits of the run id.
  if (output.empty()) {
    output = absl::StrCat(
        common::SanitizeProgramName(self_.program), ".",
        shares_run_id_
            ? absl::StrCat("job", absl::Hex(info_.id >> 40, absl::kZeroPad6))
            : absl::StrCat(self_.host, ".", self_.pid),
        kFileEnding);
  }
  output = common::AbsoluteName(output);
}

std::string Run::MoveEarlierRunAside() {
  const std::optional<std::string> file = SingleOutputFile();
  if (!file) return "";
  std::string earlier;
  if (options_.overwrite) {
    common::RemoveEarlierRun(*file, {});
  } else {
    earlier = common::MoveEarlierRunAside(*file, {});
    // A job that is still running may keep the name in use. A number is then
    // added to the name. Choose a free number once, here, so that all ranks
    // that the program starts use the same one. Number 1 leaves the name as it
    // is, and 2 gives NAME.2.gpuprof.
    int number = 1;
    while (!FilesOfName(format::NumberedPath(*file, number)).empty()) ++number;
    options_.output = format::NumberedPath(options_.output, number);
    setenv("GPUPROF_OUTPUT", options_.output.c_str(), 1);
  }
  return earlier.empty() ? "" : DisplayPath(earlier);
}

absl::Status Run::CheckNames() const {
  absl::Status status = common::ResolveProcessName(
                            WithDummyVariables(options_.process_name), self_)
                            .status();
  const absl::StatusOr<common::OutputName> name =
      common::ResolveOutput(WithDummyVariables(options_.output), self_);
  status.Update(name.status());
  if (status.ok() && !FolderHasPlaceholder(options_.output)) {
    status = common::PrepareOutput(*name).status();
  }
  return status;
}

std::vector<std::string> Run::FindTraces(const std::string& pattern) const {
  std::vector<std::string> files = Glob(pattern);
  std::erase_if(files, [this](const std::string& file) {
    return format::RunIdOfFile(file) != info_.id;
  });
  return files;
}

std::vector<std::string> Run::Traces() const {
  return FindTraces(GlobFor(options_.output, std::nullopt));
}

bool Run::HasOwnTrace() const {
  return !FindTraces(GlobFor(options_.output,
                             shares_run_id_ ? self_.rank : std::nullopt))
              .empty();
}

absl::Status Run::WriteEmptyTrace(const ChildExit& child_exit) const {
  // The trace is one chunk (a block of the file) without events. Its window,
  // the period of recording, covers the program's whole run.
  format::ChunkContext context = {
      .process = self_,
      .window = {.start_ns = start_ns_, .closed = true},
      .clock = common::ReadClockPair()};
  format::Process& process = context.process;
  process.pid = child_exit.pid;
  process.start_ns = start_ns_;
  process.name =
      common::ResolveProcessName(options_.process_name, process).value_or("");
  const format::Bounds bounds = {start_ns_, context.clock.trace_ns};
  std::string chunk;
  format::EncodeChunk(context, format::HostChunk().Finish(bounds), chunk);
  format::FramePacker packer;
  const absl::StatusOr<absl::string_view> frames = packer.Pack(
      {.trace_id = common::RandomId(), .bounds = bounds, .run = info_.id},
      chunk);
  if (!frames.ok()) return frames.status();
  const auto name = common::ResolveOutput(options_.output, process);
  if (!name.ok()) return name.status();
  int number = 1;
  auto file = common::CreateOutput(*name, number, [&](const std::string& path) {
    return common::OutputFile::Create(path, options_.overwrite && number == 1);
  });
  return file.ok() ? file->Append(*frames) : file.status();
}

void Run::WaitForOtherRanks() const {
  const int64_t deadline_ns = NowNs() + kRankTimeoutNs;
  while (shares_run_id_ && NowNs() < deadline_ns) {
    const std::vector<std::string> traces = Traces();
    if (traces.size() >= self_.world_size.value_or(0) &&
        absl::c_none_of(traces, common::OutputFile::IsInUse)) {
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

std::string Run::TracesAsArguments(
    const std::vector<std::string>& traces) const {
  if (traces.size() == 1) return DisplayPath(traces[0]);
  if (const std::optional<std::string> output = LiteralPath(options_.output)) {
    // Prefer the output name if it selects exactly this run. A folder selects
    // all traces in it, and a file name selects the run of its first file.
    const std::vector<std::string> named = FilesOfName(*output);
    if (absl::EndsWith(*output, kFileEnding)
            ? !named.empty() && format::RunIdOfFile(named[0]) == info_.id
            : Glob(GlobFor(options_.output, std::nullopt)).size() ==
                  traces.size()) {
      return DisplayPath(*output);
    }
  }
  constexpr size_t kMaxShown = 16;
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(traces.size(), kMaxShown); ++i) {
    shown.push_back(DisplayPath(traces[i]));
  }
  if (traces.size() > kMaxShown) shown.emplace_back("...");
  return absl::StrJoin(shown, " ");
}

}  // namespace gpuprof::run
