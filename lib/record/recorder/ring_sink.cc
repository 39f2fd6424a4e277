// The Sink for the `ring` option: an in-memory ring buffer of compressed
// chunks, which evicts the oldest. A chunk is a block of the trace that is
// compressed and decoded on its own.
#include <deque>

#include "record/recorder/sink.h"

namespace gpuprof::recorder {
namespace {

class RingSink final : public Sink {
 public:
  explicit RingSink(uint64_t bytes) : capacity_(bytes) {}

  void Append(absl::string_view frames,
              const format::Losses& /*counts*/) override {
    const uint64_t cost = frames.size() + kChunkOverheadBytes;
    while (used_ + cost > capacity_ && !chunks_.empty()) {
      used_ -= chunks_.front()->size() + kChunkOverheadBytes;
      chunks_.pop_front();
    }
    chunks_.push_back(std::make_shared<const std::string>(frames));
    used_ += cost;
  }

  CapturedChunks Capture() override {
    return [chunks = chunks_](common::OutputFile& out) mutable {
      // Release each chunk as soon as it is written. If the ring buffer has
      // evicted the chunk meanwhile, that frees its memory.
      for (; !chunks.empty(); chunks.pop_front()) {
        absl::Status status = out.Append(*chunks.front());
        if (!status.ok()) return status;
      }
      return absl::OkStatus();
    };
  }

  [[nodiscard]] uint64_t bytes() const override { return used_; }

 private:
  // The memory overhead of storing one chunk. It matters for a mostly idle
  // program, whose chunks are not much larger than this overhead.
  static constexpr uint64_t kChunkOverheadBytes = 112;

  uint64_t capacity_;
  uint64_t used_ = 0;
  std::deque<std::shared_ptr<const std::string>> chunks_;
};

}  // namespace

std::unique_ptr<Sink> MakeRingSink(uint64_t bytes) {
  return std::make_unique<RingSink>(bytes);
}

}  // namespace gpuprof::recorder
