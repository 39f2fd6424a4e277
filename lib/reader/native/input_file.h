// Random access to a .gpuprof file, which may still be growing.
#ifndef GPUPROF_LIB_READER_NATIVE_INPUT_FILE_H_
#define GPUPROF_LIB_READER_NATIVE_INPUT_FILE_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace gpuprof::reader::native {

// Owns a read-only file descriptor.
class InputFile {
 public:
  // Fails unless `path` is a regular file.
  static absl::StatusOr<InputFile> Open(const std::string& path);

  InputFile(InputFile&& other) noexcept;
  InputFile& operator=(InputFile&& other) noexcept;
  ~InputFile();

  // The size of the file when it was opened. Later bytes are never read.
  [[nodiscard]] uint64_t size() const { return size_; }

  // Returns fewer bytes at the end of the file, or after an I/O error.
  [[nodiscard]] std::string Read(uint64_t offset, uint64_t length) const;

 private:
  explicit InputFile(int fd) : fd_(fd) {}

  int fd_;
  uint64_t size_ = 0;
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_INPUT_FILE_H_
