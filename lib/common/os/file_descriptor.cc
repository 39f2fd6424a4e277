// An owned file descriptor that detects when the profiled program has closed it
// and reused its number, by checking the file's device and inode and a mark on
// the descriptor. Also tracks all such descriptors, so that a forked child can
// close them.
#include "common/os/file_descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <utility>

namespace gpuprof::common {
namespace {

// Device and inode do not identify a descriptor, because a new file can get
// both the descriptor number and the inode of a deleted file. So gpuprof marks
// its descriptors by setting this signal with F_SETSIG. The signal is never
// sent, because the descriptors do not use O_ASYNC.
constexpr int kMarkSignal = 57;

bool HasMark(int number) { return fcntl(number, F_GETSIG) == kMarkSignal; }

// The open descriptors, for CloseAllAfterFork. Zero marks a free slot. gpuprof
// keeps far fewer open than the array holds.
constinit std::array<std::atomic<int>, 64> open_fds = {};

void ReplaceSlot(int old_fd, int new_fd) {
  for (std::atomic<int>& slot : open_fds) {
    int expected = old_fd;
    if (slot.compare_exchange_strong(expected, new_fd)) return;
  }
}

}  // namespace

void FileDescriptor::CloseAllAfterFork() {
  for (std::atomic<int>& slot : open_fds) {
    const int number = slot.exchange(0);
    if (number != 0 && HasMark(number)) close(number);
  }
}

FileDescriptor::FileDescriptor(int number) : number_(number) {
  // If the program has closed its standard streams, open() returns 0, 1 or 2,
  // and the program's next printf would write to gpuprof's file.
  if (number >= 0 && number <= STDERR_FILENO) {
    number_ = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int error = errno;
    close(number);
    errno = error;
  }
  struct stat info = {};
  if (number_ >= 0 && fstat(number_, &info) == 0) {
    device_ = info.st_dev;
    inode_ = info.st_ino;
    is_marked_ = fcntl(number_, F_SETSIG, kMarkSignal) == 0 && HasMark(number_);
    ReplaceSlot(0, number_);
  }
}

FileDescriptor::FileDescriptor(FileDescriptor&& other) noexcept {
  *this = std::move(other);
}

FileDescriptor& FileDescriptor::operator=(FileDescriptor&& other) noexcept {
  std::swap(number_, other.number_);
  std::swap(device_, other.device_);
  std::swap(inode_, other.inode_);
  std::swap(is_marked_, other.is_marked_);
  return *this;
}

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) ReplaceSlot(number_, 0);
  if (is_valid()) close(number_);
}

bool FileDescriptor::is_valid() const {
  struct stat info = {};
  return number_ >= 0 && fstat(number_, &info) == 0 && info.st_dev == device_ &&
         info.st_ino == inode_ && (!is_marked_ || HasMark(number_));
}

bool FileDescriptor::is_deleted() const {
  struct stat info = {};
  return is_valid() && fstat(number_, &info) == 0 && info.st_nlink == 0;
}

}  // namespace gpuprof::common
