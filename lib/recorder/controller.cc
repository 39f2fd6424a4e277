#include "recorder/controller.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "recorder/notice.h"
#include "recorder/options.h"
#include "recorder/output_name.h"
#include "recorder/process_info.h"

namespace gpuprof::recorder {

absl::Status Controller::Start(absl::Span<const gpuprof_option> given,
                               absl::Span<const SourceStarter> sources) {
  if (recording_ != nullptr) {
    return absl::FailedPreconditionError(
        "start() was called while already recording");
  }
  Options options;
  absl::Status status = ReadOptions(given, options);
  SetQuiet(options.quiet);
  if (!status.ok()) return status;
  for (const std::string& variable : UnknownVariables()) {
    NoticeOnce(absl::StrCat(variable, " is not an option, and is ignored"));
  }
  const absl::StatusOr<TraceWriter*> trace = ContinueOrCreateTrace(options);
  if (!trace.ok()) return trace.status();
  latest_ = *trace;
  options_ = std::move(options);
  output_path_ = latest_->path();
  if (!latest_->is_ring()) ring_.reset();
  recording_ = std::make_unique<Recording>(options_, *latest_, sources);
  return absl::OkStatus();
}

absl::StatusOr<TraceWriter*> Controller::ContinueOrCreateTrace(
    const Options& options) {
  format::Process process = DescribeThisProcess();
  const absl::StatusOr<OutputName> name =
      ResolveOutput(options.output, process);
  if (!name.ok()) return name.status();
  if (options.ring != 0) {
    if (ring_ == nullptr || options.ring != options_.ring ||
        options.output != options_.output) {
      ring_ = std::make_unique<TraceWriter>(
          std::move(process), MakeRingSink(options.ring), options.ring);
    }
    return ring_.get();
  }
  const auto known = files_.find(name->path);
  if (known != files_.end() && known->second->Resume()) {
    return known->second.get();
  }
  absl::StatusOr<OutputFile> file = CreateOutput(*name, options.overwrite);
  if (!file.ok()) return file.status();
  auto trace = std::make_unique<TraceWriter>(std::move(process),
                                             MakeFileSink(*std::move(file)), 0);
  return (files_[name->path] = std::move(trace)).get();
}

absl::Status Controller::Stop() {
  if (recording_ == nullptr) return absl::OkStatus();
  absl::Status status = std::exchange(recording_, nullptr)->Stop();
  if (status.ok() && options_.output.empty() && !latest_->is_ring()) {
    NoticeOnce(absl::StrCat("wrote ", latest_->path()));
  }
  return status;
}

absl::Status Controller::Flush() {
  return recording_ == nullptr ? absl::OkStatus() : recording_->Flush([] {});
}

absl::Status Controller::Snapshot(absl::string_view output) {
  if (latest_ == nullptr) {
    return absl::FailedPreconditionError(
        "snapshot() was called before any start()");
  }
  const absl::StatusOr<OutputName> name = ResolveOutput(
      output.empty() ? options_.output : output, DescribeThisProcess());
  if (!name.ok()) return name.status();
  Sink::Contents contents;
  const auto capture = [&] { contents = latest_->Capture(); };
  if (recording_ == nullptr) {
    capture();
  } else if (absl::Status status = recording_->Flush(capture); !contents) {
    return status;
  }
  // Replacing a file here could destroy the very trace being copied, or the
  // snapshot of an earlier incident.
  absl::StatusOr<OutputFile> file = CreateOutput(*name, /*overwrite=*/false);
  if (!file.ok()) return file.status();
  absl::Status status = contents(*file);
  if (status.ok()) {
    output_path_ = file->extent().path;
  } else {
    file->Remove();
  }
  return status;
}

}  // namespace gpuprof::recorder
