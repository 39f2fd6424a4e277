#include "analysis/util/spill_file.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace gpuprof::analysis {
namespace {

std::string Folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

// Below zero, it is the negated error.
int FileDescriptor() {
  static const int kDescriptor = [] {
    std::string path = Folder() + "/gpuprof-XXXXXX";
    const int made = mkstemp(path.data());
    if (made < 0) return -errno;
    unlink(path.c_str());
    return made;
  }();
  return kDescriptor;
}

template <typename Byte, typename Move>
absl::Status MoveAll(Move move, Byte* data, size_t size, uint64_t offset) {
  int error = FileDescriptor() < 0 ? -FileDescriptor() : 0;
  for (size_t done = 0; error == 0 && done < size;) {
    const ssize_t moved = move(FileDescriptor(), data + done, size - done,
                               static_cast<off_t>(offset + done));
    if (moved > 0) {
      done += moved;
    } else if (moved == 0 || errno != EINTR) {
      error = moved == 0 ? EIO : errno;
    }
  }
  return error == 0
             ? absl::OkStatus()
             : absl::UnavailableError(absl::StrCat(
                   "cannot use a temporary file in ", Folder(), ": ",
                   std::generic_category().message(error), "; see TMPDIR"));
}

}  // namespace

absl::StatusOr<uint64_t> Spill(const void* data, size_t size) {
  static std::atomic<uint64_t> end = 0;
  const uint64_t offset = end.fetch_add(size);
  absl::Status status =
      MoveAll(pwrite, static_cast<const char*>(data), size, offset);
  if (!status.ok()) return status;
  return offset;
}

absl::Status ReadSpilt(uint64_t offset, void* data, size_t size) {
  return MoveAll(pread, static_cast<char*>(data), size, offset);
}

}  // namespace gpuprof::analysis
