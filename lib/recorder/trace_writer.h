// One trace: numbers its chunks, packs them and gives them to the sink. It
// outlives a window, so that the next one can continue the trace.
#ifndef GPUPROF_LIB_RECORDER_TRACE_WRITER_H_
#define GPUPROF_LIB_RECORDER_TRACE_WRITER_H_

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "format/chunk.h"
#include "format/frame.h"
#include "recorder/sink.h"

namespace gpuprof::recorder {

// While a window is open, only the drain thread uses it.
class TraceWriter {
 public:
  // `ring_bytes` is zero for a file.
  TraceWriter(format::Process process, std::unique_ptr<Sink> sink,
              uint64_t ring_bytes);

  // Forgets the last window's sources and error.
  void PrepareWindow();
  void BeginWindow();
  // Makes the next chunk the window's last.
  void CloseWindow() { context_.window.closed = true; }
  // Lets go of the file and the compressor.
  void Suspend();
  bool Resume() { return sink_->Resume(); }

  // If the chunk cannot be written, `contents` is added to the losses.
  void Write(const format::ChunkBody& body, const format::Losses& contents);

  // The trace so far, as a complete file's worth of chunks.
  [[nodiscard]] Sink::Contents Capture() const;

  void SetSourceStatus(format::SourceStatus status);
  format::Losses& losses() { return context_.losses; }
  // Whether the losses or the sources changed since the last chunk.
  [[nodiscard]] bool has_news() const;

  // The size at which a chunk should be cut, before compression.
  [[nodiscard]] size_t chunk_bytes() const { return chunk_bytes_; }
  // The window's first failure to write.
  [[nodiscard]] const absl::Status& status() const { return status_; }
  [[nodiscard]] std::string path() const { return sink_->path(); }
  [[nodiscard]] bool is_ring() const { return context_.process.ring; }

 private:
  format::ChunkContext context_;
  format::Losses written_losses_;
  bool sources_changed_ = false;
  std::unique_ptr<Sink> sink_;
  std::string encoded_;
  format::FramePacker packer_;
  uint64_t trace_id_;
  uint64_t sequence_ = 0;
  size_t chunk_bytes_;
  absl::Status status_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORDER_TRACE_WRITER_H_
