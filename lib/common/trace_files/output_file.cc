#include "common/trace_files/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/identity/launch_id.h"
#include "common/os/safe_write.h"
#include "common/identity/run_info.h"
#include "common/format/frame.h"

namespace gpuprof::common {
namespace {

absl::Status Failure(absl::string_view verb, const std::string& path,
                     int error) {
  return {error == EEXIST   ? absl::StatusCode::kAlreadyExists
          : error == ENOENT ? absl::StatusCode::kNotFound
                            : absl::StatusCode::kUnavailable,
          absl::StrCat("cannot ", verb, " ", path, ": ",
                       std::generic_category().message(error))};
}

FileDescriptor Open(const std::string& path, int flags) {
  return FileDescriptor(open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666));
}

bool IsSame(const FileDescriptor& file, const OutputFile::Extent& extent) {
  return file.device() == extent.device && file.inode() == extent.inode;
}

// A file system that does not tell its size has no reserve.
bool LeavesReserve(const FileDescriptor& file, uint64_t bytes,
                   OutputFile::Content content) {
  constexpr uint64_t kLargestReserve = uint64_t{256} << 20;
  struct statvfs space = {};
  if (fstatvfs(file.number(), &space) != 0 || space.f_blocks == 0) return true;
  uint64_t reserve =
      std::min<uint64_t>(space.f_blocks / 4 * space.f_frsize, kLargestReserve);
  if (content == OutputFile::Content::kBookkeeping) reserve -= reserve / 16;
  return space.f_bavail * space.f_frsize >= reserve + bytes;
}

}  // namespace

void OutputFile::Extent::Remove() const {
  struct stat now = {};
  if (lstat(path.c_str(), &now) == 0 && now.st_dev == device &&
      now.st_ino == inode && std::cmp_equal(now.st_size, size)) {
    unlink(path.c_str());
  }
}

bool OutputFile::IsInUse(const std::string& path) {
  const FileDescriptor file = Open(path, O_WRONLY);
  // A file that we may not write counts as somebody's.
  if (file.number() < 0) return errno != ENOENT;
  // Any other error means a file system without locks.
  return flock(file.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool OutputFile::MustStay(const std::string& path) {
  const uint64_t run = RunInfo::OfThisProcess().id;
  if (IsInUse(path)) return true;
  if (run == 0) return false;
  // One launch may run several programs in turn, each with the next id. Rank 0
  // may still be summing up the one before.
  constexpr int kMaxPrograms = 100;
  uint64_t id = format::RunOfFile(path);
  for (int later = 0; id != run && later < kMaxPrograms; ++later) {
    id = IdAfter(id);
  }
  return id == run;
}

absl::StatusOr<OutputFile> OutputFile::Create(const std::string& path,
                                              bool overwrite) {
  if (overwrite && access(path.c_str(), F_OK) == 0 && !MustStay(path)) {
    unlink(path.c_str());
  }
  FileDescriptor file = Open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND);
  if (file.number() < 0) return Failure("create", path, errno);
  flock(file.number(), LOCK_EX | LOCK_NB);
  std::error_code error;
  const std::string absolute = std::filesystem::absolute(path, error);
  return OutputFile(std::move(file), error ? path : absolute);
}

OutputFile::OutputFile(FileDescriptor file, std::string path)
    : file_(std::move(file)),
      extent_{std::move(path), file_.device(), file_.inode()} {}

OutputFile& OutputFile::operator=(OutputFile&& other) noexcept {
  Close();
  file_ = std::move(other.file_);
  extent_ = std::move(other.extent_);
  return *this;
}

bool OutputFile::IsGone() {
  return file_.intact() ? file_.deleted() : !Reopen().ok();
}

absl::Status OutputFile::Append(absl::string_view bytes, Content content) {
  if (!file_.intact()) {
    absl::Status status = Reopen();
    if (!status.ok()) return status;
  }
  if (!LeavesReserve(file_, bytes.size(), content)) {
    return absl::UnavailableError(
        absl::StrCat("cannot write ", extent_.path,
                     ": the disk is nearly full, and its last free space is "
                     "left to the program"));
  }
  if (const int error = WriteWithoutSignals(file_.number(), bytes)) {
    // Should this fail too, readers skip the torn chunk.
    if (file_.intact() &&
        ftruncate(file_.number(), static_cast<off_t>(extent_.size)) != 0) {
      extent_.size = lseek(file_.number(), 0, SEEK_END);
    }
    return Failure("write", extent_.path, error);
  }
  extent_.size += bytes.size();
  return absl::OkStatus();
}

absl::Status OutputFile::AppendFrom(const Extent& source) {
  const FileDescriptor file = Open(source.path, O_RDONLY);
  if (file.number() < 0) return Failure("read", source.path, errno);
  if (!IsSame(file, source)) return Failure("read", source.path, ESTALE);
  std::string buffer(size_t{1} << 20, '\0');
  for (uint64_t left = source.size; left > 0;) {
    const ssize_t got = read(file.number(), buffer.data(),
                             std::min<uint64_t>(left, buffer.size()));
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
  // A forked child would keep the lock alive.
  if (file_.intact()) flock(file_.number(), LOCK_UN);
  file_ = {};
}

absl::Status OutputFile::Reopen() {
  Close();
  FileDescriptor file = Open(extent_.path, O_WRONLY | O_APPEND);
  if (file.number() < 0) return Failure("reopen", extent_.path, errno);
  if (!IsSame(file, extent_) ||
      std::cmp_not_equal(lseek(file.number(), 0, SEEK_END), extent_.size)) {
    return Failure("reopen", extent_.path, ESTALE);
  }
  flock(file.number(), LOCK_EX | LOCK_NB);
  file_ = std::move(file);
  return absl::OkStatus();
}

}  // namespace gpuprof::common
