// Where a trace's finished chunks go.
#ifndef GPUPROF_LIB_RECORD_RECORDER_SINK_H_
#define GPUPROF_LIB_RECORD_RECORDER_SINK_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "common/trace_files/output_file.h"
#include "common/format/records.h"
#include "gpuprof/options.hpp"
#include "record/recorder/trace_files.h"

namespace gpuprof::recorder {

// While a window is open only the drain thread uses it, but for the waits.
class Sink {
 public:
  // Appends the chunks of some earlier moment to a file. Any thread may run it.
  using Contents = std::function<absl::Status(common::OutputFile&)>;

  virtual ~Sink() = default;

  // Called around each window. Resume fails if the chunks so far are gone.
  virtual bool Resume(const Options& /*options*/) { return true; }
  virtual void Suspend() {}

  // If the chunk cannot be stored, TakeLosses will count its `contents`.
  virtual void Append(absl::string_view frames,
                      const format::Losses& contents) = 0;
  virtual void TakeLosses(format::Losses& /*total*/) {}
  // Waits, for a limited time, until all chunks so far are stored. Returns the
  // window's first failure.
  virtual absl::Status failure() { return absl::OkStatus(); }
  virtual absl::Status Settle() { return absl::OkStatus(); }
  // The same for the trace's first chunk, and for a much shorter time.
  virtual void AwaitFirstChunk() {}

  virtual Contents Capture() = 0;

  // What is in the ring, or has been given to the disk.
  [[nodiscard]] virtual uint64_t bytes() const = 0;
  // Empty for a sink without a file.
  [[nodiscard]] virtual std::string path() const { return ""; }
};

// Writes on a thread of its own. It is suspended at first.
std::unique_ptr<Sink> MakeFileSink(TraceFiles files);

// Keeps the newest chunks that fit in `bytes`.
std::unique_ptr<Sink> MakeRingSink(uint64_t bytes);

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_SINK_H_
