// Writes one trace: adds the process metadata and a sequence number to each
// chunk (a self-contained block of events), compresses the chunk and passes it
// to the Sink, a file or an in-memory ring buffer. Controller owns the writer.
// It outlives a window, the period from start() to stop(), so that the next
// window can continue the trace.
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

// For each window, call Resume, BeginWindow, Write for each chunk, CloseWindow,
// a last Write and Suspend. While a window is open, only the drain thread, the
// recording's background thread, may use the writer, except for the Await
// methods.
class TraceWriter {
 public:
  TraceWriter(format::Process process, std::unique_ptr<Sink> sink,
              const Options& options);

  // Prepares for a window. Returns false if the earlier chunks are gone, so
  // that the trace cannot continue.
  bool Resume(const Options& options);
  void BeginWindow();
  // Marks the next chunk as the last of the window.
  void CloseWindow() { context_.window.closed = true; }
  // Closes the file and frees the compressor until the next window.
  void Suspend();

  // Writes one chunk. `counts` holds the numbers of events in the chunk, which
  // are added to losses(), the trace's counts of lost events, if the chunk
  // cannot be written.
  void Write(const format::ChunkBody& body, const format::Losses& counts);
  // See Sink for these two.
  absl::Status AwaitWrites() { return sink_->AwaitWrites(); }
  void AwaitFirstChunk() { sink_->AwaitFirstChunk(); }

  // Captures the chunks so far for a snapshot (a copy in a new file), followed
  // by an end marker that holds `reason`, a message that tells the user why the
  // snapshot was taken.
  Sink::CapturedChunks Capture(const std::string& reason);
  // Fills in the writer's part of the status that `gpuprof ctl` shows.
  void Describe(format::LiveStatus& status);

  void SetSourceStatus(format::SourceStatus status);
  format::Losses& losses() { return context_.losses; }
  // Whether the loss counters or source statuses changed since the last chunk.
  bool HasMetadataChanges();

  // The uncompressed size at which a chunk should be finished.
  [[nodiscard]] size_t chunk_bytes() const { return chunk_bytes_; }
  [[nodiscard]] std::string path() const { return sink_->path(); }
  [[nodiscard]] uint64_t bytes() const { return sink_->bytes(); }
  // Whether this rank stores sums instead of individual events.
  [[nodiscard]] bool totals_only() const {
    return context_.process.totals_only;
  }
  // Whether the trace has no events, no losses and no warnings.
  [[nodiscard]] bool is_empty() const { return is_empty_; }
  // Whether the process has used MPI, NCCL or torch.distributed.
  [[nodiscard]] bool communicates() const {
    return context_.process.communicates;
  }
  // Whether the option `ring` or `rotate` is so small (under 2 MiB) that the
  // ring buffer, or each file of the trace, holds little data.
  [[nodiscard]] bool has_small_capacity() const;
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
