#include "record/recorder/controller.h"

#include <unistd.h>

#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/options/recording_options.h"
#include "common/trace_files/earlier_run.h"
#include "common/identity/process_info.h"
#include "common/format/file_names.h"
#include "record/recorder/notice.h"

namespace gpuprof::recorder {

namespace {

void MakeWayFor(const std::string& path, const Options& options,
                format::Process process) {
  process.rotated = options.rotate != 0;
  if (options.overwrite) return common::RemoveEarlierRun(path, process);
  const std::string earlier = common::SetEarlierRunAside(path, process);
  if (!earlier.empty() && process.rank.value_or(0) == 0) {
    NoticeOnce(absl::StrCat("the earlier run is kept as ", earlier));
  }
}

}  // namespace

bool Controller::IsRecording() {
  if (recording_ != nullptr && recording_->HasEnded()) {
    unreported_ = std::exchange(recording_, nullptr)->Stop();
  }
  return recording_ != nullptr;
}

absl::Status Controller::Start(const Options& options, uint64_t first_step,
                               absl::Span<const SourceStarter> sources) {
  if (IsRecording()) {
    return absl::FailedPreconditionError(
        "start() was called while already recording");
  }
  format::Process process = common::DescribeThisProcess();
  const absl::StatusOr<common::OutputName> name =
      common::ResolveOutput(options.output, process);
  if (!name.ok()) return name.status();
  const absl::StatusOr<std::string> own_name =
      common::ResolveProcessName(options.process_name, process);
  if (!own_name.ok()) return own_name.status();
  process.name = *own_name;
  process.first_step = first_step;
  process.totals_only = !common::KeepsDetail(options, process.rank);
  const absl::StatusOr<TraceWriter*> trace =
      options.ring != 0 ? ResumeRing(options, *name, process)
                        : ResumeFile(options, *name, process);
  if (!trace.ok()) return trace.status();
  latest_ = *trace;
  absl::Cleanup undo = [this] { latest_->Suspend(); };
  options_ = options;
  unreported_ = absl::OkStatus();
  output_->NoteTrace(latest_->path());
  if (!latest_->is_ring()) {
    ring_.reset();
    triggered_.reset();
  }
  recording_ = std::make_unique<Recording>(options_, *latest_, sources,
                                           triggered_.get());
  std::move(undo).Cancel();
  // Even a process that is killed at once leaves a trace that opens.
  latest_->AwaitFirstChunk();
  return absl::OkStatus();
}

absl::StatusOr<TraceWriter*> Controller::ResumeRing(
    const Options& options, const common::OutputName& name,
    const format::Process& process) {
  const auto ring = [](const Options& o) { return std::tie(o.ring, o.output); };
  const auto triggers = [](const Options& o) {
    return std::tie(o.snapshot_on, o.snapshot_interval, o.keep, o.disk_wait);
  };
  const bool same_ring = ring_ != nullptr && ring(options) == ring(options_);
  if (options.snapshot_on.empty()) {
    triggered_.reset();
  } else if (!same_ring || triggers(options) != triggers(options_)) {
    // Or the mistake would show only with the incident.
    absl::StatusOr<common::OutputName> checked = common::PinWritable(name);
    if (!checked.ok()) return checked.status();
    triggered_ = std::make_unique<TriggeredSnapshots>(*std::move(checked),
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
  const auto known = files_.find(key);
  if (known != files_.end() && known->second->Resume(options)) {
    return known->second.get();
  }
  // What has this name by now is no earlier run's.
  const bool is_first = known == files_.end();
  const bool overwrite = options.overwrite && is_first;
  // Nor is what a forked child's parent has written.
  if (is_first && !is_forked_child && !name.is_unique) {
    MakeWayFor(name.path, options, process);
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
  if (!IsRecording()) return std::exchange(unreported_, absl::OkStatus());
  absl::Status status = std::exchange(recording_, nullptr)->Stop();
  if (status.ok() && options_.output.empty() && !latest_->is_ring()) {
    NoticeOnce(absl::StrCat("wrote ", latest_->path()));
  }
  return status;
}

void Controller::DiscardIfEmpty() {
  if (IsRecording() || latest_ == nullptr || latest_->is_ring() ||
      !latest_->is_empty() || options_.rotate != 0) {
    return;
  }
  // The first file of a name stands for the others.
  const std::string path = latest_->path();
  const bool is_first = absl::EndsWith(options_.output, format::kFileEnding) &&
                        format::WithoutNumber(path) == path;
  if (is_first) return;
  unlink(path.c_str());
  std::erase_if(files_, [this](const auto& file) {
    return file.second.get() == latest_;
  });
  latest_ = nullptr;
}

absl::Status Controller::Flush() {
  if (!IsRecording()) return unreported_;
  absl::Status status = recording_->Flush([] {});
  return status.ok() ? latest_->Settle() : status;
}

format::LiveStatus Controller::Describe() {
  format::LiveStatus status = {.path = OutputPath(),
                               .ring_bytes = options_.ring,
                               .snapshots = output_->snapshots(),
                               .process = common::DescribeThisProcess()};
  if (IsRecording()) {
    recording_->Describe(status);
  } else if (latest_ != nullptr) {
    latest_->Describe(status);
  }
  if (latest_ != nullptr && !latest_->is_ring()) status.path = latest_->path();
  return status;
}

absl::StatusOr<Controller::Capture> Controller::BeginSnapshot(
    absl::string_view output, const std::string& reason) {
  if (latest_ == nullptr) {
    return absl::FailedPreconditionError(
        "a snapshot was asked for before any start()");
  }
  absl::StatusOr<common::OutputName> name = common::ResolveOutput(
      output.empty() ? options_.output : output, common::DescribeThisProcess());
  if (!name.ok()) return name.status();
  Capture capture = {.name = *std::move(name)};
  // No file has a rotated trace's name, and one that did would hide the parts.
  if (options_.rotate != 0) {
    std::error_code ignored;
    if (std::filesystem::absolute(capture.name.path, ignored)
            .lexically_normal() ==
        std::filesystem::path(latest_->path()).lexically_normal()) {
      capture.name.path = format::WithTag(capture.name.path, ".snapshot");
    }
  }
  const auto take = [&] { capture.contents = latest_->Capture(reason); };
  if (!IsRecording()) {
    take();
  } else if (absl::Status status = recording_->Flush(take); !status.ok()) {
    return status;
  }
  return capture;
}

}  // namespace gpuprof::recorder
