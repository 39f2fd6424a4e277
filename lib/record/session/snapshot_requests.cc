// The thread that polls for the file that requests a snapshot, a saved copy of
// the ring buffer. It has a thread of its own because a shared file system can
// hang.
#include "record/session/snapshot_requests.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/format/file_names.h"
#include "record/recorder/internal_thread.h"
#include "record/session/session.h"

namespace gpuprof::session {
namespace {

constinit bool is_polling = false;

// Returns when the file was last touched, or zero if this user has no such
// file.
int64_t RequestTime(const std::string& path) {
  struct statx info = {};
  // AT_STATX_FORCE_SYNC bypasses the attribute cache of NFS.
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC,
            STATX_MTIME | STATX_UID, &info) != 0 ||
      info.stx_uid != geteuid()) {
    return 0;
  }
  return info.stx_mtime.tv_sec * 1'000'000'000 + info.stx_mtime.tv_nsec;
}

// The file, and its time when it was last looked at.
struct Request {
  std::string path;
  int64_t unix_ns = 0;
};

absl::Status Poll(Request& last) {
  UseEnvironmentCopy();
  Request now = {WithSession([](Session& session) {
    return session.is_exiting() ? ""
                                : session.controller().SnapshotRequestPath();
  })};
  now.unix_ns = RequestTime(now.path);
  // A file that was there from the start is a request to an earlier job.
  const bool is_new = now.path == last.path && now.unix_ns != last.unix_ns;
  last = std::move(now);
  if (!is_new || last.unix_ns == 0) return absl::OkStatus();
  // All ranks see the same time, so their files get the same date.
  return SaveSnapshot("",
                      absl::StrCat("the file ", format::kSnapshotRequestName,
                                   " requested it"),
                      last.unix_ns)
      .status();
}

void PollUntilExit() {
  Request last;
  while (!recorder::OnlyInternalThreadsRemain()) {
    RunApiCall([&last] { return Poll(last); });
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
}

}  // namespace

void WatchForSnapshotRequests() {
  if (is_polling) return;
  const recorder::InternalThread thread("request", PollUntilExit);
  is_polling = true;
}

void ResetSnapshotRequestsAfterFork() { is_polling = false; }

}  // namespace gpuprof::session
