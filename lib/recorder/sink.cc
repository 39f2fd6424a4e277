#include "recorder/sink.h"

#include <deque>
#include <utility>

namespace gpuprof::recorder {
namespace {

class FileSink final : public Sink {
 public:
  explicit FileSink(OutputFile file) : file_(std::move(file)) {}

  absl::Status Append(absl::string_view frames) override {
    return file_.Append(frames);
  }
  [[nodiscard]] Contents Capture() const override {
    return [extent = file_.extent()](OutputFile& out) {
      return out.AppendFrom(extent);
    };
  }
  void Suspend() override { file_.Close(); }
  bool Resume() override { return file_.Reopen().ok(); }
  [[nodiscard]] std::string path() const override {
    return file_.extent().path;
  }

 private:
  OutputFile file_;
};

class RingSink final : public Sink {
 public:
  explicit RingSink(uint64_t bytes) : capacity_(bytes) {}

  absl::Status Append(absl::string_view frames) override {
    used_ += frames.size();
    chunks_.push_back(std::make_shared<const std::string>(frames));
    while (used_ > capacity_ && chunks_.size() > 1) {
      used_ -= chunks_.front()->size();
      chunks_.pop_front();
    }
    return absl::OkStatus();
  }
  [[nodiscard]] Contents Capture() const override {
    return [chunks = chunks_](OutputFile& out) {
      for (const auto& frames : chunks) {
        absl::Status status = out.Append(*frames);
        if (!status.ok()) return status;
      }
      return absl::OkStatus();
    };
  }

 private:
  uint64_t capacity_;
  uint64_t used_ = 0;
  std::deque<std::shared_ptr<const std::string>> chunks_;
};

}  // namespace

std::unique_ptr<Sink> MakeFileSink(OutputFile file) {
  return std::make_unique<FileSink>(std::move(file));
}

std::unique_ptr<Sink> MakeRingSink(uint64_t bytes) {
  return std::make_unique<RingSink>(bytes);
}

}  // namespace gpuprof::recorder
