#include "record/recorder/notice.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <exception>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "common/os/safe_write.h"
#include "record/recorder/own_thread.h"

namespace gpuprof::recorder {
namespace {

constexpr int64_t kPatienceNs = 1'000'000'000;

constinit std::atomic<bool> be_quiet = false;
constinit std::atomic<size_t> known_stream = 0;
constinit std::atomic<int> unwritten = 0;
constinit std::atomic<bool> gave_up = false;
// Hashes of what was said. When it is full, the log has heard enough.
constinit std::array<std::atomic<size_t>, 256> said = {};

size_t IdentifyStream() {
  struct stat info = {};
  fstat(STDERR_FILENO, &info);
  return absl::HashOf(info.st_dev, info.st_ino);
}

// A program that closes the stream gets its number for the next file it opens.
void WriteToKnownStream(absl::string_view text) {
  if (known_stream == 0 || IdentifyStream() == known_stream) {
    common::WriteWithoutSignals(STDERR_FILENO, text);
  }
}

}  // namespace

void SetUpNotices(bool quiet) {
  be_quiet = quiet;
  if (!quiet && unwritten == 0) known_stream = IdentifyStream();
}

// The stream may be a full pipe, or a file on the very disk that hangs.
void Notice(absl::string_view message) noexcept {
  if (be_quiet || (gave_up && unwritten > 0)) return;
  ++unwritten;
  try {
    OwnThread writer("notice",
                     [line = absl::StrCat("gpuprof: ", message, "\n")] {
                       WriteToKnownStream(line);
                       --unwritten;
                     });
    gave_up = !writer.WaitFor(kPatienceNs);
  } catch (const std::exception&) {
    --unwritten;
    WriteToKnownStream("gpuprof: ");
    WriteToKnownStream(message);
    WriteToKnownStream("\n");
  }
}

void NoticeOnce(absl::string_view message) noexcept {
  if (be_quiet) return;
  const size_t hash = absl::HashOf(message) | 1;
  for (std::atomic<size_t>& slot : said) {
    size_t found = 0;
    if (slot.compare_exchange_strong(found, hash)) {
      Notice(message);
      return;
    }
    if (found == hash) return;
  }
}

}  // namespace gpuprof::recorder
