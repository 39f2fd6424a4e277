// A buffered output file for exports and HTML pages. The contents are
// compressed with gzip if the name ends in .gz.
#ifndef GPUPROF_LIB_OUTPUT_FILES_BYTE_FILE_H_
#define GPUPROF_LIB_OUTPUT_FILES_BYTE_FILE_H_

#include <filesystem>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): from zlib

namespace gpuprof::output {

// Errors are sticky: after the first one, Write does nothing, and Close returns
// that error.
class ByteFile {
 public:
  // Creates or truncates the file.
  explicit ByteFile(const std::filesystem::path& path);
  ByteFile(const ByteFile&) = delete;
  ByteFile& operator=(const ByteFile&) = delete;
  ~ByteFile() { Close().IgnoreError(); }

  void Write(absl::string_view bytes);
  absl::Status Close();

 private:
  // Stores errno in status_, unless an earlier error is already there.
  void RecordError();

  std::string name_;
  gzFile_s* file_;
  absl::Status status_;
};

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_FILES_BYTE_FILE_H_
