// Writes snapshots: new files with a copy of the ring buffer or of the trace so
// far. A snapshot that a slow scope triggers (the option `snapshot_on`) is
// written on a thread of its own, so that recording does not wait for the disk.
#include "record/recorder/snapshot.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/clock/ticks.h"
#include "record/recorder/kept_files.h"
#include "record/recorder/notice.h"

namespace gpuprof::recorder {

absl::StatusOr<common::OutputFile::Extent> SaveSnapshot(
    const Sink::CapturedChunks& chunks, const common::OutputName& name,
    int& number) {
  // Never overwrite: that could destroy the trace being copied, or the snapshot
  // of an earlier incident.
  absl::StatusOr<common::OutputFile> file =
      common::CreateOutput(name, number, [](const std::string& path) {
        return common::OutputFile::Create(path, /*overwrite=*/false);
      });
  if (!file.ok()) return file.status();
  absl::Status status = chunks(*file);
  if (status.ok()) return file->extent();
  file->extent().Remove();
  return status;
}

// Shared with the writer thread, which may outlive TriggeredSnapshots. Only one
// writer runs at a time, so there is no lock.
struct TriggeredSnapshots::WriterState {
  void Write(const Sink::CapturedChunks& chunks, uint64_t bytes,
             const std::string& reason) {
    kept.MakeRoom(bytes);
    const absl::StatusOr<common::OutputFile::Extent> file = SaveSnapshot(
        chunks, common::WithDate(name, common::NowNs(CLOCK_REALTIME)), number);
    if (!file.ok()) {
      NoticeOnce(absl::StrCat("no snapshot: ", file.status().message()));
      return;
    }
    number = name.is_dated ? 1 : number + 1;
    kept.Add(*file);
    Notice(absl::StrCat(reason, "; wrote ", file->path));
    latest->AddSnapshot(file->path);
  }

  common::OutputName name;
  KeptFiles kept;
  std::shared_ptr<LatestOutput> latest;
  int number = 1;
};

TriggeredSnapshots::TriggeredSnapshots(common::OutputName name,
                                       const Options& options,
                                       std::shared_ptr<LatestOutput> latest)
    : state_(new WriterState{std::move(name), KeptFiles(options.keep),
                             std::move(latest)}),
      interval_ns_(options.snapshot_interval.count()),
      disk_wait_ns_(options.disk_wait.count()) {}

void TriggeredSnapshots::Save(Sink::CapturedChunks chunks, uint64_t bytes,
                              std::string reason, int64_t now_ns) {
  began_ns_ = now_ns;
  try {
    writer_ = InternalThread("save",
                             [state = state_, bytes, chunks = std::move(chunks),
                              reason = std::move(reason)] {
                               try {
                                 state->Write(chunks, bytes, reason);
                               } catch (const std::exception&) {
                                 NoticeOnce("no snapshot: out of memory");
                               }
                             });
  } catch (const std::system_error&) {
    NoticeOnce("no snapshot: cannot start a thread");
  }
}

absl::Status TriggeredSnapshots::AwaitWrites() {
  const int64_t now = common::NowNs();
  if (writer_.WaitFor(std::max(began_ns_ + disk_wait_ns_, now) - now)) {
    return absl::OkStatus();
  }
  return absl::DeadlineExceededError(
      "gave up waiting to write a snapshot to disk; see GPUPROF_DISK_WAIT");
}

}  // namespace gpuprof::recorder
