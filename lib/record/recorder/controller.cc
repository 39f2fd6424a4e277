// Starts, stops, flushes and snapshots the recording of this process. Each
// start() opens a "window", a period of recording, in a trace file or an
// in-memory ring buffer. It continues an earlier trace if the output options
// are the same.
#include "record/recorder/controller.h"

#include <unistd.h>

#include <filesystem>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/format/file_names.h"
#include "common/identity/process_info.h"
#include "common/options/recording_options.h"
#include "common/trace_files/earlier_run.h"
#include "record/journal/journal.h"
#include "record/recorder/domains.h"
#include "record/recorder/names.h"
#include "record/recorder/notice.h"
#include "record/recorder/other_ranks.h"

namespace gpuprof::recorder {

namespace {

// Renames the files that an earlier run left at `path`, or deletes them if the
// option `overwrite` is set.
void DisplaceEarlierRun(const std::string& path, const Options& options,
                        format::Process process) {
  process.rotated = options.rotate != 0;
  if (options.overwrite) return common::RemoveEarlierRun(path, process);
  const std::string earlier = common::MoveEarlierRunAside(path, process);
  if (!earlier.empty() && process.rank.value_or(0) == 0) {
    NoticeOnce(absl::StrCat("the earlier run is kept as ", earlier));
  }
}

// Returns `process` as a trace with these options describes it.
format::Process AtDetailLevel(format::Process process, const Options& options) {
  process.totals_only = !common::KeepsDetail(options, process.rank);
  if (process.totals_only) {
    process.summary_interval_ns =
        std::max(options.flush_interval, options.detail == Detail::kSummary
                                             ? options.summary_interval
                                             : std::chrono::nanoseconds())
            .count();
  }
  return process;
}

// Returns the absolute path without symbolic links, by which the gpuprof
// command recognizes a trace however the user spells it.
std::string WithoutLinks(const std::string& path) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  const std::filesystem::path canonical =
      std::filesystem::weakly_canonical(absolute, error);
  return error ? absolute : canonical;
}

void OpenJournal(const Options& options) {
  // A ring buffer counts twice, because a snapshot holds on to evicted blocks.
  // The rest is for the blocks that wait for a chunk, and for checkpoints.
  constexpr uint64_t kOtherBytes = uint64_t{32} << 20;
  if (options.journal &&
      Journal::Open(options.buffer + 2 * options.ring + kOtherBytes)) {
    CopyNamesToJournal();
  }
}

}  // namespace

bool Controller::IsRecording() {
  if (recording_ != nullptr && recording_->HasEnded()) {
    unreported_error_ = std::exchange(recording_, nullptr)->Stop();
  }
  return recording_ != nullptr;
}

absl::Status Controller::Start(const Options& options, uint64_t first_step,
                               absl::Span<const SourceStarter> sources) {
  format::Process process = common::DescribeThisProcess();
  const absl::StatusOr<common::OutputName> name =
      common::ResolveOutput(options.output, process);
  if (!name.ok()) return name.status();
  const absl::StatusOr<std::string> process_name =
      common::ResolveProcessName(options.process_name, process);
  if (!process_name.ok()) return process_name.status();
  process.name = *process_name;
  process.first_step = first_step;
  OpenJournal(options);

  // With both a summary and a ring buffer, each trace has its own part of the
  // options.
  const bool has_both = options.ring != 0 && options.detail == Detail::kSummary;
  Options file_options = options;
  Options ring_options = options;
  if (has_both) {
    file_options.ring = file_options.keep = 0;
    file_options.detail_ranks.clear();
    ring_options.detail = Detail::kFull;
  }
  std::vector<TraceWriter*> writers;
  absl::Cleanup undo = [&writers] {
    for (TraceWriter* writer : writers) writer->Suspend();
  };
  if (file_options.ring == 0) {
    const absl::StatusOr<TraceWriter*> file =
        ResumeFile(file_options, *name, AtDetailLevel(process, file_options));
    if (!file.ok()) return file.status();
    writers.push_back(*file);
  }
  if (options.ring != 0) {
    const absl::StatusOr<TraceWriter*> ring = ResumeRing(
        ring_options,
        has_both ? common::SnapshotBesideSummary(writers[0]->path(), process)
                 : *name,
        AtDetailLevel(process, ring_options));
    if (!ring.ok()) return ring.status();
    writers.push_back(*ring);
  }
  trace_ = writers.back();
  summary_ = has_both ? writers.front() : nullptr;
  options_ = options;
  unreported_error_ = absl::OkStatus();
  output_->SetTrace(writers.front()->path());
  if (!trace_->is_ring()) {
    ring_.reset();
    triggered_.reset();
  }
  TraceWriter& first = *writers.front();
  if (options.summary) writers.insert(writers.begin(), ResumeCallTree(process));
  recording_ = std::make_unique<Recording>(options_, writers, sources,
                                           triggered_.get(), totals_);
  std::move(undo).Cancel();
  // Wait for the first chunk, so that even a process that is killed at once
  // leaves a readable trace.
  first.AwaitFirstChunk();
  return absl::OkStatus();
}

absl::StatusOr<TraceWriter*> Controller::ResumeRing(
    const Options& options, const common::OutputName& name,
    const format::Process& process) {
  // The two lambdas select the options to compare with the previous window's.
  // The ring buffer is kept if the options that `ring` selects are unchanged.
  // `triggered_`, which saves a snapshot when a scope exceeds its `snapshot_on`
  // limit, is kept if the options that `triggers` selects are unchanged too.
  const auto ring = [](const Options& o) { return std::tie(o.ring, o.output); };
  const auto triggers = [](const Options& o) {
    return std::tie(o.snapshot_on, o.snapshot_interval, o.keep, o.disk_wait);
  };
  const bool same_ring = ring_ != nullptr && ring(options) == ring(options_) &&
                         name.is_dated == (summary_ != nullptr);
  if (options.snapshot_on.empty()) {
    triggered_.reset();
  } else if (!same_ring || triggers(options) != triggers(options_)) {
    // Check now that the output is writable. Otherwise a bad path would show
    // only when a snapshot is due, and that snapshot would be lost.
    absl::StatusOr<common::OutputName> writable = common::PrepareOutput(name);
    if (!writable.ok()) return writable.status();
    triggered_ = std::make_unique<TriggeredSnapshots>(*std::move(writable),
                                                      options, output_);
  }
  if (!same_ring) {
    ring_ = std::make_unique<TraceWriter>(
        process, MakeRingSink(options.ring), options,
        Checkpoint{.path = WithoutLinks(name.path),
                   .makes_folder = static_cast<uint8_t>(name.make_folder),
                   .is_dated = static_cast<uint8_t>(name.is_dated),
                   .is_forked_child = static_cast<uint8_t>(is_forked_child)});
  }
  ring_->Resume(options);
  return ring_.get();
}

absl::StatusOr<TraceWriter*> Controller::ResumeFile(
    const Options& options, const common::OutputName& name,
    const format::Process& process) {
  const std::tuple key(name.path, options.rotate, options.keep,
                       process.summary_interval_ns);
  const auto existing = files_.find(key);
  if (existing != files_.end() && existing->second->Resume(options)) {
    return existing->second.get();
  }
  // Only this process's first use of a path may rename or delete a file that
  // exists there. A file that appears there later is not from an earlier run.
  const bool is_first = absl::c_none_of(files_, [&](const auto& file) {
    return std::get<0>(file.first) == name.path;
  });
  const bool overwrite = options.overwrite && is_first;
  // A forked child skips this, because the file may be its parent's.
  if (is_first && !is_forked_child && !name.is_unique) {
    DisplaceEarlierRun(name.path, options, process);
  }
  absl::StatusOr<TraceFiles> files =
      TraceFiles::Create(name, options, overwrite);
  if (!files.ok()) return files.status();
  Checkpoint recovery = {
      .path = WithoutLinks(files->path()),
      .has_recent_file = static_cast<uint8_t>(process.summary_interval_ns >
                                              options.flush_interval.count())};
  auto trace = std::make_unique<TraceWriter>(
      process, MakeFileSink(*std::move(files)), options, std::move(recovery));
  trace->Resume(options);
  return (files_[key] = std::move(trace)).get();
}

TraceWriter* Controller::ResumeCallTree(format::Process process) {
  const Options options = {.journal = false};
  process.totals_only = true;
  if (call_tree_ == nullptr) {
    call_tree_ = std::make_unique<TraceWriter>(process, MakeNullSink(), options,
                                               Checkpoint());
  }
  call_tree_->Resume(options);
  return call_tree_.get();
}

TotalsByName Controller::ReadTotals() {
  return IsRecording() ? recording_->ReadTotals() : totals_.by_name;
}

void Controller::PrintCallTree() {
  if (call_tree_ == nullptr || IsRecording()) return;
  const format::Process process = std::exchange(call_tree_, nullptr)->process();
  // A forked helper has its parent's rank.
  if (process.rank.value_or(0) != 0 || (process.rank && is_forked_child)) {
    return;
  }
  std::vector<CallTree> trees = {CallTree::Of(
      totals_.by_path, 0, totals_.windows, totals_.dropped_scopes)};
  const TraceWriter* file = summary_ != nullptr ? summary_ : trace_;
  if (process.world_size > 1 && file != nullptr) {
    absl::c_move(
        ReadCallTreesOfOtherRanks(file->path(), process, totals_.windows),
        std::back_inserter(trees));
  }
  Notice(FormatCallTrees(trees, process.world_size.value_or(1)));
}

void Controller::AddSource(SourceStarter start) {
  if (IsRecording()) recording_->AddSource(start, options_);
}

absl::Status Controller::Stop(bool by_program) {
  if (!IsRecording()) return std::exchange(unreported_error_, absl::OkStatus());
  absl::Status status = std::exchange(recording_, nullptr)->Stop(by_program);
  const TraceWriter* file = summary_ != nullptr ? summary_ : trace_;
  if (status.ok() && options_.output.empty() && !file->is_ring()) {
    NoticeOnce(absl::StrCat("wrote ", file->path()));
  }
  return status;
}

void Controller::DiscardIfEmpty() {
  if (IsRecording() || trace_ == nullptr || trace_->is_ring() ||
      !trace_->is_empty() || options_.rotate != 0) {
    return;
  }
  // When processes share the output NAME.gpuprof, the first gets that name and
  // the others NAME.2.gpuprof and so on. Keep the first even if it is empty:
  // the user passes its name to a gpuprof command to read all of the files.
  const std::string path = trace_->path();
  const bool is_first = absl::EndsWith(options_.output, format::kFileEnding) &&
                        format::WithoutNumber(path) == path;
  if (is_first) return;
  unlink(path.c_str());
  std::erase_if(
      files_, [this](const auto& file) { return file.second.get() == trace_; });
  trace_ = nullptr;
}

absl::Status Controller::Flush() {
  if (!IsRecording()) return unreported_error_;
  absl::Status status = recording_->Flush([] {}, /*for_snapshot=*/false);
  return status.ok() ? (summary_ != nullptr ? summary_ : trace_)->AwaitWrites()
                     : status;
}

std::string Controller::SnapshotRequestPath() const {
  if (summary_ == nullptr) return "";
  return std::filesystem::path(summary_->path())
      .replace_filename(format::kSnapshotRequestName);
}

format::LiveStatus Controller::Describe() {
  format::LiveStatus status = {.path = OutputPath(),
                               .ring_bytes = options_.ring,
                               .snapshots = output_->snapshots(),
                               .process = common::DescribeThisProcess()};
  if (IsRecording()) {
    recording_->Describe(status);
  } else if (trace_ != nullptr) {
    trace_->Describe(status);
  }
  if (trace_ != nullptr && !trace_->is_ring()) status.path = trace_->path();
  status.domains = ListDomains();
  return status;
}

absl::StatusOr<Controller::PendingSnapshot> Controller::BeginSnapshot(
    absl::string_view output, const std::string& reason, int64_t unix_ns) {
  if (trace_ == nullptr) {
    return absl::FailedPreconditionError(
        "a snapshot was requested before any start()");
  }
  const format::Process process = common::DescribeThisProcess();
  absl::StatusOr<common::OutputName> name =
      output.empty() && summary_ != nullptr
          ? common::WithDate(
                common::SnapshotBesideSummary(summary_->path(), process),
                unix_ns)
          : common::ResolveOutput(output.empty() ? options_.output : output,
                                  process);
  if (!name.ok()) return name.status();
  PendingSnapshot snapshot = {.name = *std::move(name)};
  // A rotated trace consists only of numbered parts. A snapshot under the
  // trace's own name would hide those parts from the reader.
  if (options_.rotate != 0) {
    std::error_code ignored;
    if (std::filesystem::absolute(snapshot.name.path, ignored)
            .lexically_normal() ==
        std::filesystem::path(trace_->path()).lexically_normal()) {
      snapshot.name.path = format::WithTag(snapshot.name.path, ".snapshot");
    }
  }
  const auto capture = [&] { snapshot.chunks = trace_->Capture(reason); };
  if (!IsRecording()) {
    capture();
  } else if (absl::Status status =
                 recording_->Flush(capture, /*for_snapshot=*/true);
             !status.ok()) {
    return status;
  }
  return snapshot;
}

}  // namespace gpuprof::recorder
