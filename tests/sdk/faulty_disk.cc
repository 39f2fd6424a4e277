// Simulates a slow, hung, full or small disk for the tests. It defines write()
// and fstatvfs(), which take the place of libc's in the test process. Only
// writes to .gpuprof files get the faults.
#include "sdk/faulty_disk.h"

#include <sys/statvfs.h>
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

std::atomic<Disk> disk = Disk::kHealthy;
std::atomic<int> stuck = 0;
std::atomic<int64_t> disk_size = 0;

bool IsTrace(int fd) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd),
                                       ignored)
             .extension() == ".gpuprof";
}

// Performs a write(), with the current fault if `fd` is a trace. A full disk
// takes half of the bytes and fails the next call, which leaves a partial write
// in the file.
ssize_t Write(int fd, const void* bytes, size_t size) {
  if (disk != Disk::kHealthy && IsTrace(fd)) {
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
int BlockedWrites() { return stuck; }
void SetDiskSize(int64_t bytes) { disk_size = bytes; }

int64_t FreeBytes() {
  int64_t bytes = disk_size;
  for (const auto& file : std::filesystem::directory_iterator(".")) {
    bytes -= static_cast<int64_t>(file.file_size());
  }
  return bytes;
}

}  // namespace gpuprof::test

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t write(int fd, const void* bytes, size_t size) {
  return gpuprof::test::Write(fd, bytes, size);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int fstatvfs(int /*fd*/, struct statvfs* space) noexcept {
  *space = {};
  space->f_frsize = 1;
  space->f_blocks = gpuprof::test::disk_size;
  if (space->f_blocks != 0) space->f_bavail = gpuprof::test::FreeBytes();
  return 0;
}
