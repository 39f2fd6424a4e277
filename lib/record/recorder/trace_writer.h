// One trace: numbers its chunks, packs them and gives them to the sink. It
// outlives a window, so that the next one can continue the trace.
#ifndef GPUPROF_LIB_RECORD_RECORDER_TRACE_WRITER_H_
#define GPUPROF_LIB_RECORD_RECORDER_TRACE_WRITER_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "common/format/chunk.h"
#include "common/format/control.h"
#include "common/format/frame.h"
#include "gpuprof/options.hpp"
#include "record/recorder/sink.h"

namespace gpuprof::recorder {

// While a window is open only the drain thread uses it, but for the waits.
class TraceWriter {
 public:
  TraceWriter(format::Process process, std::unique_ptr<Sink> sink,
              const Options& options);

  // Readies it for a window. Fails if the chunks so far are gone.
  bool Resume(const Options& options);
  void BeginWindow();
  // Makes the next chunk the window's last.
  void CloseWindow() { context_.window.closed = true; }
  // Lets go of the file and the compressor.
  void Suspend();

  // If the chunk cannot be written, `contents` is added to the losses.
  void Write(const format::ChunkBody& body, const format::Losses& contents);
  absl::Status Settle() { return sink_->Settle(); }
  void AwaitFirstChunk() { sink_->AwaitFirstChunk(); }

  // The trace so far, as a complete file's worth of chunks.
  Sink::Contents Capture(const std::string& reason);
  void Describe(format::LiveStatus& status);

  void SetSourceStatus(format::SourceStatus status);
  format::Losses& losses() { return context_.losses; }
  // Whether the losses or the sources changed since the last chunk.
  bool HasNews();

  // The size at which a chunk should be cut, before compression.
  [[nodiscard]] size_t chunk_bytes() const { return chunk_bytes_; }
  [[nodiscard]] std::string path() const { return sink_->path(); }
  [[nodiscard]] uint64_t bytes() const { return sink_->bytes(); }
  [[nodiscard]] bool totals_only() const {
    return context_.process.totals_only;
  }
  // Whether it has neither events, nor losses, nor a warning.
  [[nodiscard]] bool is_empty() const { return is_empty_; }
  [[nodiscard]] bool is_ring() const { return context_.process.ring; }

 private:
  format::ChunkContext context_;
  format::Losses written_losses_;
  bool sources_changed_ = false;
  bool is_empty_ = true;
  std::unique_ptr<Sink> sink_;
  std::string encoded_;
  format::FramePacker packer_;
  uint64_t trace_id_;
  uint64_t sequence_ = 0;
  size_t chunk_bytes_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_TRACE_WRITER_H_
