// Writes one trace: adds the process metadata and a sequence number to each
// chunk (a self-contained block of events), compresses the chunk and passes it
// to the Sink, a file or an in-memory ring buffer. Controller owns the writer.
// It outlives a window, the period from start() to stop(), so that the next
// window can continue the trace.
#ifndef GPUPROF_LIB_RECORD_RECORDER_TRACE_WRITER_H_
#define GPUPROF_LIB_RECORD_RECORDER_TRACE_WRITER_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "common/format/chunk.h"
#include "common/format/control.h"
#include "common/format/frame.h"
#include "gpuprof/options.hpp"
#include "record/journal/journal_log.h"
#include "record/recorder/metadata_schedule.h"
#include "record/recorder/sink.h"

namespace gpuprof::recorder {

// For each window, call Resume, BeginWindow, Write for each chunk, CloseWindow,
// a last Write and Suspend. While a window is open, only the drain thread, the
// recording's background thread, may use the writer, except for the Await
// methods.
class TraceWriter {
 public:
  // Fills in the fields of a checkpoint that concern the threads' queues.
  using DescribeQueues = absl::FunctionRef<void(Checkpoint&)>;

  // `recovery` has the fields of a checkpoint that say where the trace goes if
  // it is recovered from the journal, and whether it has a recent file.
  TraceWriter(format::Process process, std::unique_ptr<Sink> sink,
              const Options& options, Checkpoint recovery);

  // Prepares for a window. Returns false if the earlier chunks are gone, so
  // that the trace cannot continue.
  bool Resume(const Options& options);
  void BeginWindow();
  // Marks the next chunk as the last of the window.
  void CloseWindow() { context_.window.closed = true; }
  // Stores an encoded CallTree in the last chunk of this window.
  void SetCallTree(std::string tree) { context_.call_tree = std::move(tree); }
  // Closes the file and frees the compressor until the next window.
  void Suspend();

  // Writes one chunk. `counts` holds the numbers of events in the chunk, which
  // are added to losses(), the trace's counts of lost events, if the chunk
  // cannot be written.
  // A summary's chunk goes to its recent file, if it has one.
  void Write(const format::ChunkBody& body, const format::Losses& counts);
  // Writes a host chunk, and saves a checkpoint, from which a recovery can
  // continue after that chunk.
  void Write(const format::ChunkBody& body, const format::Losses& counts,
             DescribeQueues describe);
  void SaveCheckpoint(DescribeQueues describe);
  // Whether the trace's unwritten events are in the journal.
  [[nodiscard]] bool is_recoverable() const { return checkpoints_.has_value(); }

  // Only with a recent file. WriteInterval writes to the summary itself a chunk
  // that includes the earlier recent chunks of the same content type. Once both
  // types are included, call RestartRecentFile, which deletes the file if the
  // window is closed.
  [[nodiscard]] bool has_recent_file() const {
    return recovery_.has_recent_file != 0;
  }
  void WriteInterval(const format::ChunkBody& body,
                     const format::Losses& counts);
  void RestartRecentFile();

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
  // Whether the loss counters, source statuses or run metadata changed since
  // the last chunk.
  bool HasMetadataChanges();

  // The uncompressed size at which a chunk should be finished.
  [[nodiscard]] size_t chunk_bytes() const { return chunk_bytes_; }
  [[nodiscard]] std::string path() const { return sink_->path(); }
  [[nodiscard]] uint64_t bytes() const { return sink_->bytes(); }
  // Whether this rank stores sums instead of individual events.
  [[nodiscard]] bool totals_only() const {
    return context_.process.totals_only;
  }
  [[nodiscard]] int64_t summary_interval_ns() const {
    return context_.process.summary_interval_ns;
  }
  [[nodiscard]] bool is_closed() const { return context_.window.closed; }
  // Whether the trace has no events, no losses and no warnings.
  [[nodiscard]] bool is_empty() const { return is_empty_; }
  // Whether the process has used MPI, NCCL or torch.distributed.
  [[nodiscard]] bool communicates() const {
    return context_.process.communicates;
  }
  // A heartbeat is a chunk without events, which shows that the process is
  // alive. Their interval is normally at most this.
  static constexpr int64_t kMaxHeartbeatNs = 60'000'000'000;
  [[nodiscard]] bool has_rare_heartbeats() const {
    return context_.process.heartbeat_ns >= kMaxHeartbeatNs;
  }
  [[nodiscard]] const format::Process& process() const {
    return context_.process;
  }
  [[nodiscard]] bool is_ring() const { return context_.process.ring; }

 private:
  // Adds the metadata and compresses the chunk. The result is valid until the
  // next call, and empty on failure.
  absl::string_view Pack(const format::ChunkBody& body,
                         const format::Losses& counts, bool is_recent);
  void WriteChunk(const format::ChunkBody& body, const format::Losses& counts,
                  absl::FunctionRef<void()> in_journal);
  // The number of the next chunk that goes to the journal.
  [[nodiscard]] uint64_t next_logged() const {
    return has_recent_file() ? recent_sequence_ : sequence_;
  }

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
  uint64_t packed_bytes_ = 0;  // Of all chunks so far, except recent ones.
  MetadataSchedule metadata_;
  MetadataSchedule recent_metadata_;

  Checkpoint recovery_;
  TraceState* journal_ = nullptr;
  std::optional<JournalLog> checkpoints_;

  uint64_t recent_sequence_ = 0;
  // The latest recent chunks, each with the time at which it was written.
  std::deque<std::pair<int64_t, std::string>> latest_recent_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_TRACE_WRITER_H_
