// A new file that remembers its first failure. A name that ends in .gz gets it
// gzipped.
#ifndef GPUPROF_LIB_OUTPUT_FILES_BYTE_FILE_H_
#define GPUPROF_LIB_OUTPUT_FILES_BYTE_FILE_H_

#include <filesystem>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's

namespace gpuprof::output {

class ByteFile {
 public:
  explicit ByteFile(const std::filesystem::path& path);
  ByteFile(const ByteFile&) = delete;
  ByteFile& operator=(const ByteFile&) = delete;
  ~ByteFile() { Close().IgnoreError(); }

  void Write(absl::string_view bytes);
  absl::Status Close();

 private:
  void Fail();

  std::string name_;
  gzFile_s* file_;
  absl::Status status_;
};

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_FILES_BYTE_FILE_H_
