#include "recorder/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "recorder/quiet_write.h"

namespace gpuprof::recorder {
namespace {

absl::Status Failure(absl::string_view verb, const std::string& path,
                     int error) {
  return {error == EEXIST ? absl::StatusCode::kAlreadyExists
                          : absl::StatusCode::kUnavailable,
          absl::StrCat("cannot ", verb, " ", path, ": ",
                       std::generic_category().message(error))};
}

// In a program that closed its standard streams, open() hands out their
// numbers, and the program's next printf would land in the trace.
int OpenAboveStandardStreams(const std::string& path, int flags) {
  const int fd = open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666);
  if (fd < 0 || fd > STDERR_FILENO) return fd;
  const int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const int error = errno;
  close(fd);
  errno = error;
  return moved;
}

// The program may have closed the descriptor, and reused its number.
bool Names(int fd, const OutputFile::Extent& extent) {
  struct stat now = {};
  return fd >= 0 && fstat(fd, &now) == 0 && now.st_dev == extent.device &&
         now.st_ino == extent.inode;
}

void RemoveUnlessInUse(const std::string& path) {
  const int fd = OpenAboveStandardStreams(path, O_WRONLY);
  if (fd < 0) return;
  // Any other error means a file system without locks.
  if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
    unlink(path.c_str());
  }
  close(fd);
}

}  // namespace

absl::StatusOr<OutputFile> OutputFile::Create(const std::string& path,
                                              bool overwrite) {
  if (overwrite) RemoveUnlessInUse(path);
  const int fd =
      OpenAboveStandardStreams(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND);
  if (fd < 0) return Failure("create", path, errno);
  flock(fd, LOCK_EX | LOCK_NB);
  struct stat made = {};
  fstat(fd, &made);
  std::error_code error;
  const std::string absolute = std::filesystem::absolute(path, error);
  return OutputFile(fd, {error ? path : absolute, made.st_dev, made.st_ino, 0});
}

OutputFile::OutputFile(int fd, Extent extent)
    : fd_(fd), extent_(std::move(extent)) {}

OutputFile::OutputFile(OutputFile&& other) noexcept
    : fd_(std::exchange(other.fd_, -1)), extent_(std::move(other.extent_)) {}

absl::Status OutputFile::Append(absl::string_view bytes) {
  if (!Names(fd_, extent_)) {
    absl::Status status = Reopen();
    if (!status.ok()) return status;
  }
  if (const int error = WriteWithoutSignals(fd_, bytes); error != 0) {
    // Should this fail too, readers skip the torn chunk.
    if (ftruncate(fd_, extent_.size) != 0) {
      extent_.size = lseek(fd_, 0, SEEK_END);
    }
    return Failure("write", extent_.path, error);
  }
  extent_.size += static_cast<off_t>(bytes.size());
  return absl::OkStatus();
}

absl::Status OutputFile::AppendFrom(const Extent& source) {
  const int fd = OpenAboveStandardStreams(source.path, O_RDONLY);
  if (fd < 0) return Failure("read", source.path, errno);
  const absl::Cleanup closer = [fd] { close(fd); };
  if (!Names(fd, source)) return Failure("read", source.path, ESTALE);
  std::string buffer(size_t{1} << 20, '\0');
  for (off_t left = source.size; left > 0;) {
    const ssize_t got =
        read(fd, buffer.data(), std::min<size_t>(left, buffer.size()));
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) {
      return Failure("read", source.path, got < 0 ? errno : ENODATA);
    }
    absl::Status status = Append({buffer.data(), static_cast<size_t>(got)});
    if (!status.ok()) return status;
    left -= got;
  }
  return absl::OkStatus();
}

void OutputFile::Close() {
  if (Names(fd_, extent_)) {
    flock(fd_, LOCK_UN);  // A forked child would keep the lock alive.
    close(fd_);
  }
  fd_ = -1;
}

absl::Status OutputFile::Reopen() {
  Close();
  const int fd = OpenAboveStandardStreams(extent_.path, O_WRONLY | O_APPEND);
  if (fd < 0) return Failure("reopen", extent_.path, errno);
  if (!Names(fd, extent_) || lseek(fd, 0, SEEK_END) != extent_.size) {
    close(fd);
    return Failure("reopen", extent_.path, ESTALE);
  }
  flock(fd, LOCK_EX | LOCK_NB);
  fd_ = fd;
  return absl::OkStatus();
}

void OutputFile::Remove() {
  Close();
  unlink(extent_.path.c_str());
}

}  // namespace gpuprof::recorder
