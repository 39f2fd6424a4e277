// The Sink for the `ring` option: an in-memory ring buffer of compressed
// chunks, which evicts the oldest. A chunk is a block of the trace that is
// compressed and decoded on its own.
#include <optional>

#include "record/journal/journal.h"
#include "record/journal/journal_log.h"
#include "record/recorder/sink.h"

namespace gpuprof::recorder {
namespace {

// Appends `frames` to `log`, and evicts the oldest chunks beyond `capacity`.
void AppendAndEvict(absl::string_view frames, uint64_t capacity,
                    JournalLog& log) {
  while (log.bytes() + frames.size() > capacity && log.count() > 0) {
    log.PopFront();
  }
  log.PushBack(frames);
}

class RingSink final : public Sink {
 public:
  explicit RingSink(uint64_t bytes) : capacity_(bytes) {}

  // The ring buffer itself is in the journal if it takes at most half of it.
  // Otherwise the journal gets a copy of the newest chunks.
  bool Resume(const Options& /*options*/, LogState* journal) override {
    if (chunks_) return true;
    if (journal != nullptr) {
      copy_capacity_ = Journal::Current()->block_bytes() / 2;
      if (capacity_ > copy_capacity_) copy_.emplace(journal);
    }
    chunks_.emplace(copy_ ? nullptr : journal);
    return true;
  }

  void Append(absl::string_view frames, const format::Losses& /*counts*/,
              Target /*target*/,
              absl::FunctionRef<void()> in_journal) override {
    AppendAndEvict(frames, capacity_, chunks_.value());
    if (copy_) AppendAndEvict(frames, copy_capacity_, *copy_);
    in_journal();
  }

  CapturedChunks Capture() override {
    return
        [chunks = chunks_.value().contents()](common::OutputFile& out) mutable {
          absl::Status status;
          // Each block is released as soon as it is written. If the ring buffer
          // has evicted it meanwhile, that frees its memory.
          chunks.Consume([&](absl::string_view bytes) {
            status = out.Append(bytes);
            return status.ok();
          });
          return status;
        };
  }

  [[nodiscard]] uint64_t bytes() const override {
    return chunks_ ? chunks_->bytes() : 0;
  }

 private:
  uint64_t capacity_;
  std::optional<JournalLog> chunks_;
  uint64_t copy_capacity_ = 0;
  std::optional<JournalLog> copy_;
};

}  // namespace

std::unique_ptr<Sink> MakeRingSink(uint64_t bytes) {
  return std::make_unique<RingSink>(bytes);
}

}  // namespace gpuprof::recorder
