// The Sink that writes chunks to trace files, through a WriteQueue and a disk
// writer thread. A chunk is a block of the trace that is compressed and decoded
// on its own. The writer thread runs from Resume to Suspend, that is, for one
// period of recording.
#include <optional>
#include <utility>

#include "record/journal/journal_log.h"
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

  bool Resume(const Options& options, LogState* journal) override {
    const bool is_open = queue_->Open(options, [this] {
      writer_ = InternalThread("disk",
                               [queue = queue_] { queue->WriteUntilClosed(); });
    });
    if (is_open && journal != nullptr) unwritten_.emplace(journal);
    return is_open;
  }
  void Suspend() override {
    unwritten_.reset();
    // If the disk hangs, the thread is detached instead of joined.
    if (queue_->Close()) writer_.Join();
    writer_ = {};
  }

  void Append(absl::string_view frames, const format::Losses& counts,
              Target target, absl::FunctionRef<void()> in_journal) override {
    if (unwritten_) {
      const uint64_t pending = queue_->pending_chunks();
      while (unwritten_->count() > pending) unwritten_->PopFront();
      unwritten_->PushBack(frames);
    }
    in_journal();
    // A dropped chunk counts as lost, so it must not be recovered as well.
    if (!Enqueue(frames, counts, target) && unwritten_) unwritten_->PopBack();
  }
  void AppendCopy(absl::string_view frames, const format::Losses& counts,
                  Target target) override {
    Enqueue(frames, counts, target);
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
  bool Enqueue(absl::string_view frames, const format::Losses& counts,
               Target target) {
    if (target == Target::kTrace) bytes_ += frames.size();
    return queue_->Add(frames, counts, target);
  }

  // Shared with the writer thread, which a hung disk may block forever.
  std::shared_ptr<WriteQueue> queue_;
  InternalThread writer_;
  uint64_t bytes_ = 0;
  std::optional<JournalLog> unwritten_;  // At least the chunks in `queue_`.
};

}  // namespace

std::unique_ptr<Sink> MakeFileSink(TraceFiles files) {
  return std::make_unique<FileSink>(std::move(files));
}

}  // namespace gpuprof::recorder
