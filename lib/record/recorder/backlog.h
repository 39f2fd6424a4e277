// The chunks on their way from the drain thread to the disk.
#ifndef GPUPROF_LIB_RECORD_RECORDER_BACKLOG_H_
#define GPUPROF_LIB_RECORD_RECORDER_BACKLOG_H_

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

// Only WriteUntilClosed and Open touch the disk, and never with the lock held.
// So however long a write takes, every other wait here has an end.
class Backlog {
 public:
  explicit Backlog(TraceFiles files);

  // Fails if the file is gone. Unless the last window's writer is still at
  // work, `start_writer` must have another thread call WriteUntilClosed.
  bool Open(const Options& options, absl::FunctionRef<void()> start_writer);
  // Lets WriteUntilClosed return. Returns whether it soon will.
  bool Close();
  void WriteUntilClosed();

  void Add(absl::string_view frames, const format::Losses& contents);
  void TakeLosses(format::Losses& total);
  // Why the first chunk was lost.
  absl::Status failure();
  absl::Status Settle();
  void AwaitFirstChunk();
  // The files as they are once all chunks so far are written.
  absl::StatusOr<std::vector<common::OutputFile::Extent>> SettledExtents();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  struct Batch {
    struct Chunk {
      size_t bytes;
      format::Losses contents;
    };
    PagedBytes frames;
    std::vector<Chunk> chunks;
  };

  // Gives up once this call, or the write in progress, has lasted `patience`.
  bool Wait(Lock& lock, Clock::duration patience,
            absl::FunctionRef<bool()> done);
  absl::Status WaitUntilWritten(Lock& lock);
  void Write(const Batch& batch);
  void Lose(const format::Losses& contents, const absl::Status& why);

  TraceFiles files_;
  const std::string path_;

  std::mutex mutex_;  // Guards all below.
  std::condition_variable work_;
  std::condition_variable progress_;
  uint64_t batch_bytes_ = 0;
  bool block_when_full_ = false;
  Clock::duration disk_wait_ = {};
  bool open_ = false;
  bool has_writer_ = false;
  bool file_closed_ = false;
  Batch waiting_;
  uint64_t chunks_added_ = 0;
  uint64_t chunks_done_ = 0;
  std::optional<Clock::time_point> busy_since_;
  format::Losses losses_;
  absl::Status status_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_BACKLOG_H_
