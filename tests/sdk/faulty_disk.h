// Simulates a slow, hung, full or small disk for this process's .gpuprof files,
// by interposing write() and fstatvfs().
#ifndef GPUPROF_TESTS_SDK_FAULTY_DISK_H_
#define GPUPROF_TESTS_SDK_FAULTY_DISK_H_

#include <cstdint>

namespace gpuprof::test {

enum class Disk {
  kHealthy,
  kHung,  // A write returns only once the state changes.
  kSlow,  // Each write takes a second.
  kFull,  // Writes alternate between writing half and failing with ENOSPC.
};

void SetDisk(Disk state);
// Makes fstatvfs() report a file system of this size that holds only the files
// of the current folder. Zero turns that off.
void SetDiskSize(int64_t bytes);
// Returns that size minus the size of the files in the current folder.
int64_t FreeBytes();
// Returns how many writes are blocked on the hung disk.
int BlockedWrites();

}  // namespace gpuprof::test

#endif  // GPUPROF_TESTS_SDK_FAULTY_DISK_H_
