// Snapshots: saves the ring buffer, or the trace so far, as a new file, either
// on request or because a scope was slow. The ring buffer is the in-memory
// trace of the option `ring`. A trace, in memory or in a file, consists of
// compressed blocks called chunks.
#ifndef GPUPROF_LIB_RECORD_RECORDER_SNAPSHOT_H_
#define GPUPROF_LIB_RECORD_RECORDER_SNAPSHOT_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "common/trace_files/output_name.h"
#include "gpuprof/options.hpp"
#include "record/recorder/internal_thread.h"
#include "record/recorder/sink.h"

namespace gpuprof::recorder {

// Writes `chunks` to a new file. Tries the numbered variants of `name` (1 is
// the name itself, and 2 is "NAME.2.gpuprof"), starting at `number`, and sets
// `number` to the one used. Leaves no file behind on failure.
absl::StatusOr<common::OutputFile::Extent> SaveSnapshot(
    const Sink::CapturedChunks& chunks, const common::OutputName& name,
    int& number);

// Holds the path of the latest trace or completed snapshot, and the number of
// snapshots. Thread-safe.
class LatestOutput {
 public:
  void SetTrace(std::string path) {
    const std::scoped_lock lock(mutex_);
    path_ = std::move(path);
  }

  void AddSnapshot(std::string path) {
    const std::scoped_lock lock(mutex_);
    path_ = std::move(path);
    ++snapshots_;
  }

  [[nodiscard]] std::string path() const {
    const std::scoped_lock lock(mutex_);
    return path_;
  }

  [[nodiscard]] uint64_t snapshots() const {
    const std::scoped_lock lock(mutex_);
    return snapshots_;
  }

 private:
  mutable std::mutex mutex_;
  std::string path_;
  uint64_t snapshots_ = 0;
};

// Writes the snapshots that slow scopes trigger, on a background thread, and
// enforces the options `snapshot_interval` and `keep`. Controller keeps it as
// long as the ring buffer. Between start() and stop(), only the drain thread,
// the recording's background thread, may use it.
class TriggeredSnapshots {
 public:
  TriggeredSnapshots(common::OutputName name, const Options& options,
                     std::shared_ptr<LatestOutput> latest);

  // Whether less than `snapshot_interval` has passed since the last Save.
  [[nodiscard]] bool IsRateLimited(int64_t now_ns) const {
    return now_ns < began_ns_ + interval_ns_;
  }
  // Whether a snapshot is still being written.
  bool IsBusy() { return !writer_.WaitFor(0); }
  // Starts writing a snapshot of about `bytes` bytes. Requires !IsBusy().
  // `reason` says which scope was slow, and is printed with the path. Failures
  // are printed on standard error.
  void Save(Sink::CapturedChunks chunks, uint64_t bytes, std::string reason,
            int64_t now_ns);
  // Waits for the snapshot in progress, until `disk_wait` after its start.
  absl::Status AwaitWrites();

 private:
  struct WriterState;

  std::shared_ptr<WriterState> state_;
  int64_t interval_ns_;
  int64_t disk_wait_ns_;
  int64_t began_ns_ = INT64_MIN;  // When Save was last called.
  InternalThread writer_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_SNAPSHOT_H_
