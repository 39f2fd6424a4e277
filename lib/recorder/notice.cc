#include "recorder/notice.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <new>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "recorder/quiet_write.h"

namespace gpuprof::recorder {
namespace {

constinit std::atomic<bool> be_quiet = false;
// Hashes of what was said. When it is full, the log has heard enough.
constinit std::array<std::atomic<size_t>, 256> said = {};

}  // namespace

void SetQuiet(bool quiet) { be_quiet = quiet; }

void Notice(absl::string_view message) noexcept {
  if (be_quiet) return;
  try {
    WriteWithoutSignals(STDERR_FILENO,
                        absl::StrCat("gpuprof: ", message, "\n"));
  } catch (const std::bad_alloc&) {
    WriteWithoutSignals(STDERR_FILENO, "gpuprof: out of memory\n");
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
