#include <utility>

#include "record/recorder/backlog.h"
#include "record/recorder/own_thread.h"
#include "record/recorder/sink.h"

namespace gpuprof::recorder {
namespace {

class FileSink final : public Sink {
 public:
  explicit FileSink(TraceFiles files)
      : backlog_(std::make_shared<Backlog>(std::move(files))) {}
  ~FileSink() override { backlog_->Close(); }

  bool Resume(const Options& options) override {
    return backlog_->Open(options, [this] {
      writer_ = OwnThread(
          "disk", [backlog = backlog_] { backlog->WriteUntilClosed(); });
    });
  }
  void Suspend() override {
    if (backlog_->Close()) writer_.Join();
    writer_ = {};
  }

  void Append(absl::string_view frames,
              const format::Losses& contents) override {
    bytes_ += frames.size();
    backlog_->Add(frames, contents);
  }
  void TakeLosses(format::Losses& total) override {
    backlog_->TakeLosses(total);
  }
  absl::Status failure() override { return backlog_->failure(); }
  absl::Status Settle() override { return backlog_->Settle(); }
  void AwaitFirstChunk() override { backlog_->AwaitFirstChunk(); }

  Contents Capture() override {
    return [extents = backlog_->SettledExtents()](common::OutputFile& out) {
      if (!extents.ok()) return extents.status();
      for (const common::OutputFile::Extent& extent : *extents) {
        absl::Status status = out.AppendFrom(extent);
        // Rotation may have deleted an old part meanwhile.
        const bool too_old =
            absl::IsNotFound(status) && &extent != &extents->back();
        if (!status.ok() && !too_old) return status;
      }
      return absl::OkStatus();
    };
  }

  [[nodiscard]] uint64_t bytes() const override { return bytes_; }
  [[nodiscard]] std::string path() const override { return backlog_->path(); }

 private:
  // Shared with the writer, which a disk may hold for ever.
  std::shared_ptr<Backlog> backlog_;
  OwnThread writer_;
  uint64_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<Sink> MakeFileSink(TraceFiles files) {
  return std::make_unique<FileSink>(std::move(files));
}

}  // namespace gpuprof::recorder
