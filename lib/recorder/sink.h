// Where a trace's finished chunks go.
#ifndef GPUPROF_LIB_RECORDER_SINK_H_
#define GPUPROF_LIB_RECORDER_SINK_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "recorder/output_file.h"

namespace gpuprof::recorder {

class Sink {
 public:
  // Appends the chunks of some earlier moment to a file. Any thread may run it.
  using Contents = std::function<absl::Status(OutputFile&)>;

  virtual ~Sink() = default;

  virtual absl::Status Append(absl::string_view frames) = 0;
  [[nodiscard]] virtual Contents Capture() const = 0;

  // Called between windows. Resume fails if the chunks so far are gone.
  virtual void Suspend() {}
  virtual bool Resume() { return true; }

  // Empty for a sink without a file.
  [[nodiscard]] virtual std::string path() const { return ""; }
};

std::unique_ptr<Sink> MakeFileSink(OutputFile file);

// Keeps the newest chunks that fit in `bytes`.
std::unique_ptr<Sink> MakeRingSink(uint64_t bytes);

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORDER_SINK_H_
