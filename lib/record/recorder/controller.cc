// Starts, stops, flushes and snapshots the recording of this process. Each
// start() opens a "window", a period of recording, in a trace file or an
// in-memory ring buffer. It continues an earlier trace if the output options
// are the same.
#include "record/recorder/controller.h"

#include <unistd.h>

#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/format/file_names.h"
#include "common/identity/process_info.h"
#include "common/options/recording_options.h"
#include "common/trace_files/earlier_run.h"
#include "record/recorder/notice.h"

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
  process.totals_only = !common::KeepsDetail(options, process.rank);
  const absl::StatusOr<TraceWriter*> trace =
      options.ring != 0 ? ResumeRing(options, *name, process)
                        : ResumeFile(options, *name, process);
  if (!trace.ok()) return trace.status();
  trace_ = *trace;
  absl::Cleanup undo = [this] { trace_->Suspend(); };
  options_ = options;
  unreported_error_ = absl::OkStatus();
  output_->SetTrace(trace_->path());
  if (!trace_->is_ring()) {
    ring_.reset();
    triggered_.reset();
  }
  recording_ =
      std::make_unique<Recording>(options_, *trace_, sources, triggered_.get());
  std::move(undo).Cancel();
  // Wait for the first chunk, so that even a process that is killed at once
  // leaves a readable trace.
  trace_->AwaitFirstChunk();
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
  const bool same_ring = ring_ != nullptr && ring(options) == ring(options_);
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
    ring_ = std::make_unique<TraceWriter>(process, MakeRingSink(options.ring),
                                          options);
  }
  ring_->Resume(options);
  return ring_.get();
}

absl::StatusOr<TraceWriter*> Controller::ResumeFile(
    const Options& options, const common::OutputName& name,
    const format::Process& process) {
  const std::tuple key(name.path, options.rotate, options.keep);
  const auto existing = files_.find(key);
  if (existing != files_.end() && existing->second->Resume(options)) {
    return existing->second.get();
  }
  // Only this process's first use of a path may rename or delete a file that
  // exists there. A file that appears there later is not from an earlier run.
  const bool is_first = existing == files_.end();
  const bool overwrite = options.overwrite && is_first;
  // A forked child skips this, because the file may be its parent's.
  if (is_first && !is_forked_child && !name.is_unique) {
    DisplaceEarlierRun(name.path, options, process);
  }
  absl::StatusOr<TraceFiles> files =
      TraceFiles::Create(name, options, overwrite);
  if (!files.ok()) return files.status();
  auto trace = std::make_unique<TraceWriter>(
      process, MakeFileSink(*std::move(files)), options);
  trace->Resume(options);
  return (files_[key] = std::move(trace)).get();
}

void Controller::AddSource(SourceStarter start) {
  if (IsRecording()) recording_->AddSource(start, options_);
}

absl::Status Controller::Stop() {
  if (!IsRecording()) return std::exchange(unreported_error_, absl::OkStatus());
  absl::Status status = std::exchange(recording_, nullptr)->Stop();
  if (status.ok() && options_.output.empty() && !trace_->is_ring()) {
    NoticeOnce(absl::StrCat("wrote ", trace_->path()));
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
  absl::Status status = recording_->Flush([] {});
  return status.ok() ? trace_->AwaitWrites() : status;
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
  return status;
}

absl::StatusOr<Controller::PendingSnapshot> Controller::BeginSnapshot(
    absl::string_view output, const std::string& reason) {
  if (trace_ == nullptr) {
    return absl::FailedPreconditionError(
        "a snapshot was requested before any start()");
  }
  absl::StatusOr<common::OutputName> name = common::ResolveOutput(
      output.empty() ? options_.output : output, common::DescribeThisProcess());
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
  } else if (absl::Status status = recording_->Flush(capture); !status.ok()) {
    return status;
  }
  return snapshot;
}

}  // namespace gpuprof::recorder
