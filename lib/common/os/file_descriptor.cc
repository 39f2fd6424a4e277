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

// A new file can get both the descriptor and the inode of a deleted one. So
// ours are marked, by naming a signal for asynchronous I/O, which they never
// use.
constexpr int kMark = 57;

bool HasMark(int number) { return fcntl(number, F_GETSIG) == kMark; }

// The numbers in use, or zero. There are never nearly so many.
constinit std::array<std::atomic<int>, 64> open_numbers = {};

void Replace(int before, int after) {
  for (std::atomic<int>& slot : open_numbers) {
    int expected = before;
    if (slot.compare_exchange_strong(expected, after)) return;
  }
}

}  // namespace

void FileDescriptor::CloseAllAfterFork() {
  for (std::atomic<int>& slot : open_numbers) {
    const int number = slot.exchange(0);
    if (number != 0 && HasMark(number)) close(number);
  }
}

FileDescriptor::FileDescriptor(int number) : number_(number) {
  // In a program that closed its standard streams, open() hands out their
  // numbers, and the program's next printf would land here.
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
    marked_ = fcntl(number_, F_SETSIG, kMark) == 0 && HasMark(number_);
    Replace(0, number_);
  }
}

FileDescriptor::FileDescriptor(FileDescriptor&& other) noexcept
    : number_(std::exchange(other.number_, -1)),
      device_(other.device_),
      inode_(other.inode_),
      marked_(other.marked_) {}

FileDescriptor& FileDescriptor::operator=(FileDescriptor&& other) noexcept {
  std::swap(number_, other.number_);
  std::swap(device_, other.device_);
  std::swap(inode_, other.inode_);
  std::swap(marked_, other.marked_);
  return *this;
}

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) Replace(number_, 0);
  if (intact()) close(number_);
}

bool FileDescriptor::intact() const {
  struct stat now = {};
  return number_ >= 0 && fstat(number_, &now) == 0 && now.st_dev == device_ &&
         now.st_ino == inode_ && (!marked_ || HasMark(number_));
}

bool FileDescriptor::deleted() const {
  struct stat now = {};
  return intact() && fstat(number_, &now) == 0 && now.st_nlink == 0;
}

}  // namespace gpuprof::common
