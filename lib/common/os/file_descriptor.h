// A file descriptor in a process that is not ours.
#ifndef GPUPROF_LIB_COMMON_OS_FILE_DESCRIPTOR_H_
#define GPUPROF_LIB_COMMON_OS_FILE_DESCRIPTOR_H_

#include <sys/types.h>

namespace gpuprof::common {

// The program may close it, and reuse its number. It is then left alone.
class FileDescriptor {
 public:
  FileDescriptor() = default;
  // Takes what open() or its like returned, and keeps the errno of a failure.
  explicit FileDescriptor(int number);
  FileDescriptor(FileDescriptor&& other) noexcept;
  FileDescriptor& operator=(FileDescriptor&& other) noexcept;
  ~FileDescriptor();

  // Or the child would keep the parent's locks, socket and deleted files alive.
  static void CloseAllAfterFork();

  // Negative after a failure.
  [[nodiscard]] int number() const { return number_; }
  // Whether the number still stands for what was opened.
  [[nodiscard]] bool intact() const;
  [[nodiscard]] bool deleted() const;
  [[nodiscard]] dev_t device() const { return device_; }
  [[nodiscard]] ino_t inode() const { return inode_; }

 private:
  int number_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  bool marked_ = false;
};

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_FILE_DESCRIPTOR_H_
