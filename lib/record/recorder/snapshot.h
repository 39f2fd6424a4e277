// Saves a trace's chunks as a new file.
#ifndef GPUPROF_LIB_RECORD_RECORDER_SNAPSHOT_H_
#define GPUPROF_LIB_RECORD_RECORDER_SNAPSHOT_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "common/trace_files/output_name.h"
#include "gpuprof/options.hpp"
#include "record/recorder/own_thread.h"
#include "record/recorder/sink.h"

namespace gpuprof::recorder {

// Takes the first free name from `number` on, and leaves `number` at it. On
// failure no file is left.
absl::StatusOr<common::OutputFile::Extent> SaveSnapshot(
    const Sink::Contents& contents, const common::OutputName& name, int& number);

// The latest trace or complete snapshot, and how many snapshots there were. Any
// thread may use it.
class LatestOutput {
 public:
  void NoteTrace(std::string path);
  void NoteSnapshot(std::string path);

  [[nodiscard]] std::string path() const;
  [[nodiscard]] uint64_t snapshots() const;

 private:
  mutable std::mutex mutex_;
  std::string path_;
  uint64_t snapshots_ = 0;
};

// The snapshots that slow scopes cause: rate-limited, capped in total size, and
// written on a thread of their own. It lasts as long as its ring.
class TriggeredSnapshots {
 public:
  TriggeredSnapshots(common::OutputName name, const Options& options,
                     std::shared_ptr<LatestOutput> latest);

  // For the drain thread, or between windows.
  [[nodiscard]] bool TooSoon(int64_t now_ns) const {
    return now_ns < began_ns_ + interval_ns_;
  }
  bool Busy() { return !writer_.WaitFor(0); }
  void Save(Sink::Contents contents, uint64_t bytes, std::string reason,
            int64_t now_ns);
  // Waits for the snapshot being written, for a limited time.
  absl::Status Settle();

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  int64_t interval_ns_;
  int64_t disk_wait_ns_;
  int64_t began_ns_ = INT64_MIN;
  OwnThread writer_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_SNAPSHOT_H_
