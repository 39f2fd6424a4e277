#include "recorder/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace gpuprof::recorder {

Descriptor::Descriptor(int number) : number_(number) {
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
  }
}

Descriptor::Descriptor(Descriptor&& other) noexcept
    : number_(std::exchange(other.number_, -1)),
      device_(other.device_),
      inode_(other.inode_) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  std::swap(device_, other.device_);
  std::swap(inode_, other.inode_);
  return *this;
}

Descriptor::~Descriptor() {
  if (intact()) close(number_);
}

bool Descriptor::intact() const {
  struct stat now = {};
  return number_ >= 0 && fstat(number_, &now) == 0 && now.st_dev == device_ &&
         now.st_ino == inode_;
}

}  // namespace gpuprof::recorder
