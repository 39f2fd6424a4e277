// The bounded queue of compressed chunks between the drain thread, which adds
// them, and the disk writer thread. It keeps a slow or hung disk from blocking
// the drain thread.
//
// A chunk is a block of the trace that is compressed and decoded on its own.
// The drain thread is the background thread that builds chunks from the
// program's events. A window is one period of recording, from start() to
// stop(). The file sink (file_sink.cc) owns the queue and starts the writer
// thread.
#ifndef GPUPROF_LIB_RECORD_RECORDER_WRITE_QUEUE_H_
#define GPUPROF_LIB_RECORD_RECORDER_WRITE_QUEUE_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/format/records.h"
#include "gpuprof/options.hpp"
#include "record/recorder/page_allocator.h"
#include "record/recorder/trace_files.h"

namespace gpuprof::recorder {

// Thread-safe, but only one thread at a time may add chunks. Only
// WriteUntilClosed and Open access the disk, and never with the mutex held, so
// a hung write cannot keep the other methods from timing out.
class WriteQueue {
 public:
  explicit WriteQueue(TraceFiles files);

  // Prepares for a recording window. Returns false if the trace file cannot be
  // reopened. Calls `start_writer`, which must start a thread that runs
  // WriteUntilClosed, unless the previous window's writer is still running.
  bool Open(const Options& options, absl::FunctionRef<void()> start_writer);
  // Tells the writer to exit after the remaining chunks. Returns true if the
  // writer has finished, so that its thread can be joined without hanging.
  bool Close();
  // The body of the writer thread.
  void WriteUntilClosed();

  // Queues one chunk, whose encoded bytes are `frames`. `counts` holds the
  // numbers of events in it, which are counted as lost if the queue stays full
  // or the write fails. Returns false if the chunk was not queued.
  bool Add(absl::string_view frames, const format::Losses& counts,
           TraceFiles::Target target);
  // The number of chunks that are queued or being written.
  uint64_t pending_chunks();
  // Adds the events lost since the last call to `total`.
  void TakeLosses(format::Losses& total);
  // The error that caused this window's first lost chunk, or OK.
  absl::Status failure();
  // Waits up to the option `disk_wait` until all queued chunks are written.
  // Returns DeadlineExceeded on timeout, and otherwise failure().
  absl::Status AwaitWrites();
  // Waits briefly until the trace's first chunk is written.
  void AwaitFirstChunk();
  // Waits like AwaitWrites, then returns the trace's files and their sizes.
  absl::StatusOr<std::vector<common::OutputFile::Extent>> AwaitExtents();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  // Consecutive chunks, concatenated in `frames`.
  struct Batch {
    struct Chunk {
      size_t bytes;
      format::Losses counts;
      TraceFiles::Target target;
    };
    PagedBytes frames;
    std::vector<Chunk> chunks;
  };

  // Waits for `done` and returns its value. The timeout counts from the start
  // of the write in progress, or from now if there is none.
  bool Wait(Lock& lock, Clock::duration timeout,
            absl::FunctionRef<bool()> done);
  absl::Status WaitUntilWritten(Lock& lock);
  void Write(const Batch& batch);
  void RecordLoss(const format::Losses& counts, const absl::Status& cause);

  TraceFiles files_;
  const std::string path_;

  std::mutex mutex_;  // Guards all members below.
  std::condition_variable work_available_;
  std::condition_variable progress_made_;
  uint64_t batch_bytes_ = 0;  // Capacity of pending_.
  bool block_when_full_ = false;
  Clock::duration disk_wait_ = {};
  bool is_open_ = false;
  bool has_writer_ = false;
  bool is_file_closed_ = false;
  Batch pending_;
  uint64_t chunks_added_ = 0;
  uint64_t chunks_done_ = 0;      // Written or lost.
  bool has_first_chunk_ = false;  // Whether the trace itself got a chunk.
  // Start time of the write in progress, if any.
  std::optional<Clock::time_point> busy_since_;
  format::Losses losses_;
  absl::Status status_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_WRITE_QUEUE_H_
