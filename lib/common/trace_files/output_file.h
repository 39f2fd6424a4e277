// A file that this process made, and alone appends to.
#ifndef GPUPROF_LIB_COMMON_TRACE_FILES_OUTPUT_FILE_H_
#define GPUPROF_LIB_COMMON_TRACE_FILES_OUTPUT_FILE_H_

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/os/file_descriptor.h"

namespace gpuprof::common {

class OutputFile {
 public:
  // The file as it was at some moment.
  struct Extent {
    // Does nothing if the path now leads to another file, or it has changed.
    void Remove() const;

    std::string path;  // Absolute, so the program may change its folder.
    dev_t device = 0;
    ino_t inode = 0;
    uint64_t size = 0;
  };

  enum class Content {
    kEvents,
    kBookkeeping,  // Such as the count of losses. It may use 1/16 of the
                   // reserve.
  };

  // Fails with AlreadyExists rather than touch another file. `overwrite`
  // removes one first, unless it must stay.
  static absl::StatusOr<OutputFile> Create(const std::string& path,
                                           bool overwrite);
  // Whether a running process is writing the file.
  static bool IsInUse(const std::string& path);
  // That, or it is of this very `gpuprof run` or its launch.
  static bool MustStay(const std::string& path);

  OutputFile(OutputFile&& other) noexcept = default;
  OutputFile& operator=(OutputFile&& other) noexcept;
  ~OutputFile() { Close(); }

  // Whether it was deleted, or closed and cannot be opened again.
  bool IsGone();
  // Writes all of it or nothing. It leaves the program a reserve of free space:
  // a quarter of the file system, or 256 MiB if that is less.
  absl::Status Append(absl::string_view bytes,
                      Content content = Content::kEvents);
  // Fails with NotFound if `source` is gone.
  absl::Status AppendFrom(const Extent& source);

  void Close();
  // Fails if the file was moved, replaced or changed meanwhile.
  absl::Status Reopen();

  [[nodiscard]] const Extent& extent() const { return extent_; }

 private:
  OutputFile(FileDescriptor file, std::string path);

  FileDescriptor file_;
  Extent extent_;
};

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_TRACE_FILES_OUTPUT_FILE_H_
