// Spoils this process's writes to .gpuprof files, by standing in for write()
// and fstatvfs().
#ifndef GPUPROF_TESTS_SDK_FAULTY_DISK_H_
#define GPUPROF_TESTS_SDK_FAULTY_DISK_H_

#include <cstdint>

namespace gpuprof::test {

enum class Disk {
  kSound,
  kHung,  // A write returns only once the state changes.
  kSlow,  // Each write takes a second.
  kFull,  // Takes half of a write, then fails with ENOSPC.
};

void SetDisk(Disk state);
// From now on, the file system of the current folder has this size, and nothing
// but that folder's files in it. Zero ends that.
void SetDiskSize(int64_t bytes);
int64_t FreeBytes();
// How many writes are waiting for a hung disk.
int StuckWrites();

}  // namespace gpuprof::test

#endif  // GPUPROF_TESTS_SDK_FAULTY_DISK_H_
