// A file that this process made, and alone appends to.
#ifndef GPUPROF_LIB_RECORDER_OUTPUT_FILE_H_
#define GPUPROF_LIB_RECORDER_OUTPUT_FILE_H_

#include <sys/types.h>

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace gpuprof::recorder {

class OutputFile {
 public:
  // The file as it was at some moment.
  struct Extent {
    std::string path;  // Absolute, so the program may change its folder.
    dev_t device = 0;
    ino_t inode = 0;
    off_t size = 0;
  };

  // Fails with AlreadyExists rather than touch another file. `overwrite`
  // removes one first, unless a running process is still writing it.
  static absl::StatusOr<OutputFile> Create(const std::string& path,
                                           bool overwrite);

  OutputFile(OutputFile&& other) noexcept;
  OutputFile& operator=(OutputFile&&) = delete;
  ~OutputFile() { Close(); }

  // Writes all of it or nothing.
  absl::Status Append(absl::string_view bytes);
  absl::Status AppendFrom(const Extent& source);

  void Close();
  // Fails if the file was moved, replaced or changed meanwhile.
  absl::Status Reopen();
  void Remove();

  [[nodiscard]] const Extent& extent() const { return extent_; }

 private:
  OutputFile(int fd, Extent extent);

  int fd_;
  Extent extent_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORDER_OUTPUT_FILE_H_
