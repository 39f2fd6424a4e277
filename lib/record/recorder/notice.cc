// Prints gpuprof's messages on the program's standard error. A stuck standard
// error blocks the caller for at most a second, and nothing is printed if the
// program has reused descriptor 2 for another file.
#include "record/recorder/notice.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <exception>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "common/os/safe_write.h"
#include "record/recorder/internal_thread.h"

namespace gpuprof::recorder {
namespace {

constexpr int64_t kWriteTimeoutNs = 1'000'000'000;

constinit std::atomic<bool> is_quiet = false;

// A hash of standard error's device and inode, or zero before SetUpNotices.
constinit std::atomic<size_t> stderr_identity = 0;
constinit std::atomic<int> pending_writes = 0;
constinit std::atomic<bool> timed_out = false;
// Hashes of the messages that NoticeOnce has printed. Once the array is full,
// new messages are suppressed.
constinit std::array<std::atomic<size_t>, 256> printed_hashes = {};

size_t IdentifyStderr() {
  struct stat info = {};
  fstat(STDERR_FILENO, &info);
  return absl::HashOf(info.st_dev, info.st_ino);
}

// If the program closes standard error, the next file that it opens gets
// descriptor 2. The check keeps messages out of that file.
void WriteToStderr(absl::string_view text) {
  if (stderr_identity == 0 || IdentifyStderr() == stderr_identity) {
    common::WriteWithoutSignals(STDERR_FILENO, text);
  }
}

}  // namespace

void SetUpNotices(bool quiet) {
  is_quiet = quiet;
  if (!quiet && pending_writes == 0) stderr_identity = IdentifyStderr();
}

// Writes on a helper thread with a timeout, because standard error may be a
// full pipe or a file on a hung disk. After a timeout, messages are dropped
// until the stuck write returns.
void Notice(absl::string_view message) noexcept {
  if (is_quiet || (timed_out && pending_writes > 0)) return;
  ++pending_writes;
  try {
    InternalThread writer("notice",
                          [line = absl::StrCat("gpuprof: ", message, "\n")] {
                            WriteToStderr(line);
                            --pending_writes;
                          });
    timed_out = !writer.WaitFor(kWriteTimeoutNs);
  } catch (const std::exception&) {
    --pending_writes;
    WriteToStderr("gpuprof: ");
    WriteToStderr(message);
    WriteToStderr("\n");
  }
}

void NoticeOnce(absl::string_view message) noexcept {
  if (is_quiet) return;
  // The low bit is set because zero marks a free slot.
  const size_t hash = absl::HashOf(message) | 1;
  for (std::atomic<size_t>& slot : printed_hashes) {
    size_t found = 0;
    if (slot.compare_exchange_strong(found, hash)) {
      Notice(message);
      return;
    }
    if (found == hash) return;
  }
}

}  // namespace gpuprof::recorder
