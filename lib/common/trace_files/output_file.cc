// Creates and appends to a trace file from inside the profiled program. The
// file is locked with flock to show that it is in use, is reopened if the
// program closes its descriptor, and never takes the last free space of the
// disk.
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
#include "common/format/frame.h"
#include "common/identity/launch_id.h"
#include "common/identity/run_info.h"
#include "common/os/safe_write.h"

namespace gpuprof::common {
namespace {

absl::Status FileError(absl::string_view verb, const std::string& path,
                       int error) {
  return {error == EEXIST   ? absl::StatusCode::kAlreadyExists
          : error == ENOENT ? absl::StatusCode::kNotFound
                            : absl::StatusCode::kUnavailable,
          absl::StrCat("cannot ", verb, " ", path, ": ",
                       std::generic_category().message(error))};
}

FileDescriptor Open(const std::string& path, int flags) {
  return FileDescriptor(
      open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666));
}

bool IsSameFile(const FileDescriptor& file, const OutputFile::Extent& extent) {
  return file.device() == extent.device && file.inode() == extent.inode;
}

// Whether the reserve, the free space that is left to the profiled program,
// remains after writing `bytes`. A file system that does not report its size
// has no reserve.
bool LeavesReserve(const FileDescriptor& file, uint64_t bytes,
                   OutputFile::Content content) {
  constexpr uint64_t kMaxReserve = uint64_t{256} << 20;
  struct statvfs space = {};
  if (fstatvfs(file.number(), &space) != 0 || space.f_blocks == 0) return true;
  uint64_t reserve =
      std::min<uint64_t>(space.f_blocks / 4 * space.f_frsize, kMaxReserve);
  if (content == OutputFile::Content::kMetadata) reserve -= reserve / 16;
  return space.f_bavail * space.f_frsize >= reserve + bytes;
}

}  // namespace

void OutputFile::Extent::Remove() const {
  struct stat info = {};
  if (lstat(path.c_str(), &info) == 0 && info.st_dev == device &&
      info.st_ino == inode && std::cmp_equal(info.st_size, size)) {
    unlink(path.c_str());
  }
}

bool OutputFile::IsInUse(const std::string& path) {
  const FileDescriptor file = Open(path, O_WRONLY);
  // A file that this process may not write is assumed to be in use.
  if (file.number() < 0) return errno != ENOENT;
  // Any error other than EWOULDBLOCK means that the file system has no locks.
  return flock(file.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool OutputFile::IsProtected(const std::string& path) {
  const uint64_t run = RunInfo::OfThisProcess().id;
  if (IsInUse(path)) return true;
  if (run == 0) return false;
  // Each trace stores the id of the `gpuprof run` that wrote it. One launch (an
  // mpirun or srun command) may run several programs in turn, and NextRunId
  // derives each id from the previous one. So the file is protected if applying
  // NextRunId to its id zero or more times gives the current id. An earlier
  // program's trace is protected because rank 0 may still be reading it to
  // print its summary.
  constexpr int kMaxPrograms = 100;
  uint64_t id = format::RunIdOfFile(path);
  for (int i = 0; id != run && i < kMaxPrograms; ++i) id = NextRunId(id);
  return id == run;
}

absl::StatusOr<OutputFile> OutputFile::Create(const std::string& path,
                                              bool overwrite) {
  if (overwrite && access(path.c_str(), F_OK) == 0 && !IsProtected(path)) {
    unlink(path.c_str());
  }
  FileDescriptor file = Open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND);
  if (file.number() < 0) return FileError("create", path, errno);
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
  return file_.is_valid() ? file_.is_deleted() : !Reopen().ok();
}

absl::Status OutputFile::Append(absl::string_view bytes, Content content) {
  if (!file_.is_valid()) {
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
    // Remove the partial write. If that fails too, readers skip the incomplete
    // data.
    if (file_.is_valid() &&
        ftruncate(file_.number(), static_cast<off_t>(extent_.size)) != 0) {
      extent_.size = lseek(file_.number(), 0, SEEK_END);
    }
    return FileError("write", extent_.path, error);
  }
  extent_.size += bytes.size();
  return absl::OkStatus();
}

absl::Status OutputFile::AppendFrom(const Extent& source) {
  const FileDescriptor file = Open(source.path, O_RDONLY);
  if (file.number() < 0) return FileError("read", source.path, errno);
  if (!IsSameFile(file, source)) return FileError("read", source.path, ESTALE);
  std::string buffer(size_t{1} << 20, '\0');
  for (uint64_t left = source.size; left > 0;) {
    const ssize_t count = read(file.number(), buffer.data(),
                               std::min<uint64_t>(left, buffer.size()));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      return FileError("read", source.path, count < 0 ? errno : ENODATA);
    }
    absl::Status status = Append({buffer.data(), static_cast<size_t>(count)});
    if (!status.ok()) return status;
    left -= count;
  }
  return absl::OkStatus();
}

void OutputFile::Close() {
  // Unlock explicitly, because a forked child's copy of the descriptor would
  // keep the lock alive.
  if (file_.is_valid()) flock(file_.number(), LOCK_UN);
  file_ = {};
}

absl::Status OutputFile::Reopen() {
  Close();
  FileDescriptor file = Open(extent_.path, O_WRONLY | O_APPEND);
  if (file.number() < 0) return FileError("reopen", extent_.path, errno);
  if (!IsSameFile(file, extent_) ||
      std::cmp_not_equal(lseek(file.number(), 0, SEEK_END), extent_.size)) {
    return FileError("reopen", extent_.path, ESTALE);
  }
  flock(file.number(), LOCK_EX | LOCK_NB);
  file_ = std::move(file);
  return absl::OkStatus();
}

}  // namespace gpuprof::common
