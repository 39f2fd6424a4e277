// An append-only trace file that this process created and is the only writer
// of.
#ifndef GPUPROF_LIB_COMMON_TRACE_FILES_OUTPUT_FILE_H_
#define GPUPROF_LIB_COMMON_TRACE_FILES_OUTPUT_FILE_H_

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/os/file_descriptor.h"

namespace gpuprof::common {

// Holds an flock while the file is open, so that other processes can see that
// it is in use. Reopens the file if the program closes the descriptor.
class OutputFile {
 public:
  // The identity and size of the file at some moment.
  struct Extent {
    // Deletes the file, unless it has since been replaced or changed its size.
    void Remove() const;

    // Absolute, because the program may call chdir.
    std::string path;
    dev_t device = 0;
    ino_t inode = 0;
    uint64_t size = 0;
  };

  // What an Append writes. Appends leave a reserve of free disk space for the
  // profiled program, which events may not use; see Append.
  enum class Content {
    kEvents,
    // Data without events, such as the counts of lost records. May use 1/16 of
    // the free-space reserve.
    kMetadata,
  };

  // Fails with AlreadyExists if the file exists. With `overwrite`, an existing
  // file is deleted first, unless IsProtected is true of it.
  static absl::StatusOr<OutputFile> Create(const std::string& path,
                                           bool overwrite);
  // Whether a running process is writing the file.
  static bool IsInUse(const std::string& path);
  // Whether the file must not be moved or deleted: it is in use, or belongs to
  // the current `gpuprof run` or to an earlier `gpuprof run` within the same
  // mpirun or srun command.
  static bool IsProtected(const std::string& path);

  OutputFile(OutputFile&& other) noexcept = default;
  OutputFile& operator=(OutputFile&& other) noexcept;
  ~OutputFile() { Close(); }

  // Whether the file was deleted, or was closed and cannot be reopened.
  bool IsGone();
  // Appends all of `bytes` or nothing. Fails rather than use the free space
  // that is reserved for the program: min(file system size / 4, 256 MiB).
  absl::Status Append(absl::string_view bytes,
                      Content content = Content::kEvents);
  // Appends the first `source.size` bytes of another file. Fails with NotFound
  // if that file no longer exists.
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
