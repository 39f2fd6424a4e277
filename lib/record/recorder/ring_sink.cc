#include <deque>
#include <utility>

#include "record/recorder/sink.h"

namespace gpuprof::recorder {
namespace {

class RingSink final : public Sink {
 public:
  explicit RingSink(uint64_t bytes) : capacity_(bytes) {}

  void Append(absl::string_view frames,
              const format::Losses& /*contents*/) override {
    const uint64_t cost = frames.size() + kBookkeepingBytes;
    while (used_ + cost > capacity_ && !chunks_.empty()) {
      used_ -= chunks_.front()->size() + kBookkeepingBytes;
      chunks_.pop_front();
    }
    chunks_.push_back(std::make_shared<const std::string>(frames));
    used_ += cost;
  }

  Contents Capture() override {
    return [chunks = chunks_](common::OutputFile& out) mutable {
      // Each goes once written, since the ring may have given it up by now.
      for (; !chunks.empty(); chunks.pop_front()) {
        absl::Status status = out.Append(*chunks.front());
        if (!status.ok()) return status;
      }
      return absl::OkStatus();
    };
  }

  [[nodiscard]] uint64_t bytes() const override { return used_; }

 private:
  // It matters in a quiet program, whose chunks are hardly larger.
  static constexpr uint64_t kBookkeepingBytes = 112;

  uint64_t capacity_;
  uint64_t used_ = 0;
  std::deque<std::shared_ptr<const std::string>> chunks_;
};

}  // namespace

std::unique_ptr<Sink> MakeRingSink(uint64_t bytes) {
  return std::make_unique<RingSink>(bytes);
}

}  // namespace gpuprof::recorder
