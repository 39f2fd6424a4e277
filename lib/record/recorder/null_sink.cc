// The sink of the trace whose only purpose is to compute the call tree.
#include "record/recorder/sink.h"

namespace gpuprof::recorder {
namespace {

class NullSink final : public Sink {
 public:
  bool Resume(const Options& /*options*/, LogState* /*journal*/) override {
    return true;
  }
  void Append(absl::string_view /*frames*/, const format::Losses& /*counts*/,
              Target /*target*/,
              absl::FunctionRef<void()> in_journal) override {
    in_journal();
  }
  CapturedChunks Capture() override { return nullptr; }
  [[nodiscard]] uint64_t bytes() const override { return 0; }
};

}  // namespace

std::unique_ptr<Sink> MakeNullSink() { return std::make_unique<NullSink>(); }

}  // namespace gpuprof::recorder
