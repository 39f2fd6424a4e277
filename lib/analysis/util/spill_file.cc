// The process-wide temporary file for analysis data that does not fit in
// memory. A writer reserves its byte range with an atomic counter and then uses
// pwrite, so no lock is needed.
#include "analysis/util/spill_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace gpuprof::analysis {
namespace {

std::atomic<uint64_t> spilled_bytes = 0;

std::string TempDirectory() {
  const char* directory = std::getenv("TMPDIR");
  return directory != nullptr && *directory != '\0' ? directory : "/tmp";
}

// Returns the file's descriptor, or -errno if it could not be created. The
// first call creates the file.
int SpillFd() {
  static const int kFd = [] {
    std::string path = TempDirectory() + "/gpuprof-XXXXXX";
    const int fd = mkstemp(path.data());
    if (fd < 0) return -errno;
    unlink(path.c_str());
    return fd;
  }();
  return kFd;
}

// Calls `transfer`, which is pread or pwrite, until all `size` bytes are done.
template <typename Byte, typename Transfer>
absl::Status TransferAll(Transfer transfer, Byte* data, size_t size,
                         uint64_t offset) {
  int error = SpillFd() < 0 ? -SpillFd() : 0;
  for (size_t done = 0; error == 0 && done < size;) {
    const ssize_t count = transfer(SpillFd(), data + done, size - done,
                                   static_cast<off_t>(offset + done));
    if (count > 0) {
      done += count;
    } else if (count == 0 || errno != EINTR) {
      error = count == 0 ? EIO : errno;
    }
  }
  if (error == 0) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("cannot use a temporary file in ", TempDirectory(), ": ",
                   std::generic_category().message(error), "; see TMPDIR"));
}

}  // namespace

absl::StatusOr<uint64_t> Spill(const void* data, size_t size) {
  const uint64_t offset = spilled_bytes.fetch_add(size);
  absl::Status status =
      TransferAll(pwrite, static_cast<const char*>(data), size, offset);
  if (!status.ok()) return status;
  return offset;
}

absl::Status ReadSpilled(uint64_t offset, void* data, size_t size) {
  return TransferAll(pread, static_cast<char*>(data), size, offset);
}

uint64_t SpilledBytes() { return spilled_bytes; }

void DiscardSpilledBefore(uint64_t offset) {
  if (offset == 0) return;
  // If the file system cannot do this, the space is freed at exit.
  fallocate(SpillFd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
            static_cast<off_t>(offset));
}

}  // namespace gpuprof::analysis
