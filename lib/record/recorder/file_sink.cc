// The Sink that writes chunks to trace files, through a WriteQueue and a disk
// writer thread. A chunk is a block of the trace that is compressed and decoded
// on its own. The writer thread runs from Resume to Suspend, that is, for one
// period of recording.
#include <utility>

#include "record/recorder/internal_thread.h"
#include "record/recorder/sink.h"
#include "record/recorder/write_queue.h"

namespace gpuprof::recorder {
namespace {

class FileSink final : public Sink {
 public:
  explicit FileSink(TraceFiles files)
      : queue_(std::make_shared<WriteQueue>(std::move(files))) {}
  ~FileSink() override { queue_->Close(); }

  bool Resume(const Options& options) override {
    return queue_->Open(options, [this] {
      writer_ = InternalThread("disk",
                               [queue = queue_] { queue->WriteUntilClosed(); });
    });
  }
  void Suspend() override {
    // If the disk hangs, the thread is detached instead of joined.
    if (queue_->Close()) writer_.Join();
    writer_ = {};
  }

  void Append(absl::string_view frames, const format::Losses& counts) override {
    bytes_ += frames.size();
    queue_->Add(frames, counts);
  }
  void TakeLosses(format::Losses& total) override { queue_->TakeLosses(total); }
  absl::Status failure() override { return queue_->failure(); }
  absl::Status AwaitWrites() override { return queue_->AwaitWrites(); }
  void AwaitFirstChunk() override { queue_->AwaitFirstChunk(); }

  CapturedChunks Capture() override {
    return [extents = queue_->AwaitExtents()](common::OutputFile& out) {
      if (!extents.ok()) return extents.status();
      for (const common::OutputFile::Extent& extent : *extents) {
        absl::Status status = out.AppendFrom(extent);
        // With the options `rotate` and `keep`, the trace is a series of files,
        // and an old one may have been deleted meanwhile.
        const bool too_old =
            absl::IsNotFound(status) && &extent != &extents->back();
        if (!status.ok() && !too_old) return status;
      }
      return absl::OkStatus();
    };
  }

  [[nodiscard]] uint64_t bytes() const override { return bytes_; }
  [[nodiscard]] std::string path() const override { return queue_->path(); }

 private:
  // Shared with the writer thread, which a hung disk may block forever.
  std::shared_ptr<WriteQueue> queue_;
  InternalThread writer_;
  uint64_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<Sink> MakeFileSink(TraceFiles files) {
  return std::make_unique<FileSink>(std::move(files));
}

}  // namespace gpuprof::recorder
