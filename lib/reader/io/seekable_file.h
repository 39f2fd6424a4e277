// Gives random access to a file that may be compressed with gzip or zstd, by
// decompressing it into a temporary file.
#ifndef GPUPROF_LIB_READER_IO_SEEKABLE_FILE_H_
#define GPUPROF_LIB_READER_IO_SEEKABLE_FILE_H_

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace gpuprof::reader {

struct SeekableFile {
  // If the file is compressed, decompresses it into TMPDIR and unlinks that
  // copy. Before the unlinking, `on_path` gets a real path to the plain
  // contents, because SQLite cannot open a file without a name.
  static absl::StatusOr<SeekableFile> Open(
      const std::string& name,
      absl::FunctionRef<void(const std::string&)> on_path =
          [](const std::string& /*path*/) {});

  // Copies the file into TMPDIR, so that its writer may change it meanwhile.
  static absl::StatusOr<SeekableFile> CopyOf(const std::string& name);

  std::string name;  // The path that the user gave.
  std::string path;  // Can be opened while any copy of this struct exists.
  // Keeps the temporary file alive. Null if there is none.
  std::shared_ptr<const int> temp_fd;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_IO_SEEKABLE_FILE_H_
