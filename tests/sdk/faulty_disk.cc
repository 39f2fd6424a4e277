#include "sdk/faulty_disk.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <string>
#include <thread>
#include <utility>

namespace gpuprof::test {
namespace {

std::atomic<Disk> disk = Disk::kSound;
std::atomic<int> stuck = 0;

bool IsTrace(int fd) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd),
                                       ignored)
             .extension() == ".gpuprof";
}

ssize_t Write(int fd, const void* bytes, size_t size) {
  if (disk != Disk::kSound && IsTrace(fd)) {
    ++stuck;
    while (disk == Disk::kHung) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    --stuck;
    if (disk == Disk::kSlow) {
      std::this_thread::sleep_for(std::chrono::seconds(1));
    }
    if (disk == Disk::kFull) {
      thread_local bool took_half = false;
      if (std::exchange(took_half, !took_half)) {
        errno = ENOSPC;
        return -1;
      }
      size /= 2;
    }
  }
  return syscall(SYS_write, fd, bytes, size);
}

}  // namespace

void SetDisk(Disk state) { disk = state; }
int StuckWrites() { return stuck; }

}  // namespace gpuprof::test

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t write(int fd, const void* bytes, size_t size) {
  return gpuprof::test::Write(fd, bytes, size);
}
