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
    const Sink::Contents& contents, const common::OutputName& name, int& number) {
  // Replacing a file here could destroy the very trace being copied, or the
  // snapshot of an earlier incident.
  absl::StatusOr<common::OutputFile> file =
      common::CreateOutput(name, number, [](const std::string& path) {
        return common::OutputFile::Create(path, /*overwrite=*/false);
      });
  if (!file.ok()) return file.status();
  absl::Status status = contents(*file);
  if (status.ok()) return file->extent();
  file->extent().Remove();
  return status;
}

void LatestOutput::NoteTrace(std::string path) {
  const std::scoped_lock lock(mutex_);
  path_ = std::move(path);
}

void LatestOutput::NoteSnapshot(std::string path) {
  const std::scoped_lock lock(mutex_);
  path_ = std::move(path);
  ++snapshots_;
}

std::string LatestOutput::path() const {
  const std::scoped_lock lock(mutex_);
  return path_;
}

uint64_t LatestOutput::snapshots() const {
  const std::scoped_lock lock(mutex_);
  return snapshots_;
}

// For one writer at a time.
struct TriggeredSnapshots::Shared {
  void Write(const Sink::Contents& contents, uint64_t bytes,
             const std::string& reason) {
    kept.MakeRoom(bytes);
    const absl::StatusOr<common::OutputFile::Extent> file =
        SaveSnapshot(contents, name, number);
    if (!file.ok()) {
      NoticeOnce(absl::StrCat("no snapshot: ", file.status().message()));
      return;
    }
    ++number;
    kept.Add(*file);
    Notice(absl::StrCat(reason, "; wrote ", file->path));
    latest->NoteSnapshot(file->path);
  }

  common::OutputName name;
  KeptFiles kept;
  std::shared_ptr<LatestOutput> latest;
  int number = 1;
};

TriggeredSnapshots::TriggeredSnapshots(common::OutputName name,
                                       const Options& options,
                                       std::shared_ptr<LatestOutput> latest)
    : shared_(new Shared{std::move(name), KeptFiles(options.keep),
                         std::move(latest)}),
      interval_ns_(options.snapshot_interval.count()),
      disk_wait_ns_(options.disk_wait.count()) {}

void TriggeredSnapshots::Save(Sink::Contents contents, uint64_t bytes,
                              std::string reason, int64_t now_ns) {
  began_ns_ = now_ns;
  try {
    writer_ = OwnThread(
        "save", [shared = shared_, bytes, contents = std::move(contents),
                 reason = std::move(reason)] {
          try {
            shared->Write(contents, bytes, reason);
          } catch (const std::exception&) {
            NoticeOnce("no snapshot: out of memory");
          }
        });
  } catch (const std::system_error&) {
    NoticeOnce("no snapshot: cannot start a thread");
  }
}

absl::Status TriggeredSnapshots::Settle() {
  const int64_t now = common::NowNs();
  if (writer_.WaitFor(std::max(began_ns_ + disk_wait_ns_, now) - now)) {
    return absl::OkStatus();
  }
  return absl::DeadlineExceededError(
      "gave up waiting for the disk to take a snapshot; see GPUPROF_DISK_WAIT");
}

}  // namespace gpuprof::recorder
