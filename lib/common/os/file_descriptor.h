// An owned file descriptor that is safe to keep inside the profiled program.
#ifndef GPUPROF_LIB_COMMON_OS_FILE_DESCRIPTOR_H_
#define GPUPROF_LIB_COMMON_OS_FILE_DESCRIPTOR_H_

#include <sys/types.h>

namespace gpuprof::common {

// The program may close gpuprof's descriptors and reuse their numbers. This
// class detects that, and then does not close the program's file.
class FileDescriptor {
 public:
  FileDescriptor() = default;
  // Takes ownership of the result of open(), socket() or a similar call. If
  // that call failed, errno is preserved.
  explicit FileDescriptor(int number);
  FileDescriptor(FileDescriptor&& other) noexcept;
  FileDescriptor& operator=(FileDescriptor&& other) noexcept;
  ~FileDescriptor();

  // Closes all of gpuprof's descriptors in a forked child, which would
  // otherwise keep the parent's file locks, control socket and deleted files
  // alive.
  static void CloseAllAfterFork();

  // Negative if opening failed.
  [[nodiscard]] int number() const { return number_; }
  // Whether the number still refers to the file that gpuprof opened.
  [[nodiscard]] bool is_valid() const;
  // Whether the descriptor is valid but its file has been unlinked.
  [[nodiscard]] bool is_deleted() const;
  [[nodiscard]] dev_t device() const { return device_; }
  [[nodiscard]] ino_t inode() const { return inode_; }

 private:
  int number_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  // Whether the descriptor carries the mark by which gpuprof recognizes its own
  // descriptors; see kMarkSignal in file_descriptor.cc.
  bool is_marked_ = false;
};

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_FILE_DESCRIPTOR_H_
