// Spoils this process's writes to .gpuprof files, by standing in for write().
#ifndef GPUPROF_TESTS_SDK_FAULTY_DISK_H_
#define GPUPROF_TESTS_SDK_FAULTY_DISK_H_

namespace gpuprof::test {

enum class Disk {
  kSound,
  kHung,  // A write returns only once the state changes.
  kSlow,  // Each write takes a second.
  kFull,  // Takes half of a write, then fails with ENOSPC.
};

void SetDisk(Disk state);
// How many writes are waiting for a hung disk.
int StuckWrites();

}  // namespace gpuprof::test

#endif  // GPUPROF_TESTS_SDK_FAULTY_DISK_H_
