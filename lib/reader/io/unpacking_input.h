// Reads a file from start to end, and unpacks it if gzip or zstd has packed it.
#ifndef GPUPROF_LIB_READER_IO_UNPACKING_INPUT_H_
#define GPUPROF_LIB_READER_IO_UNPACKING_INPUT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

struct gzFile_s;     // NOLINT(readability-identifier-naming): zlib's name
struct ZSTD_DCtx_s;  // NOLINT(readability-identifier-naming): zstd's name

namespace gpuprof::reader {

class UnpackingInput {
 public:
  explicit UnpackingInput(const std::string& path);

  // The next bytes, which last until the next call. None at the end, or after a
  // failure.
  absl::string_view Read(size_t most_bytes = size_t{1} << 20);

  void ReadInto(std::string& bytes, size_t most_bytes);

  // How much of the file, as it is stored, has been read.
  [[nodiscard]] uint64_t offset() const;
  [[nodiscard]] bool packed() const;
  [[nodiscard]] const absl::Status& status() const { return status_; }

 private:
  struct Close {
    void operator()(gzFile_s* file) const;
    void operator()(ZSTD_DCtx_s* context) const;
  };

  // zlib passes the bytes of any other file through.
  void ReadThroughZlib(std::string& bytes, size_t most_bytes);
  void ReadThroughZstd(std::string& bytes, size_t most_bytes);

  std::unique_ptr<gzFile_s, Close> file_;
  std::unique_ptr<ZSTD_DCtx_s, Close> zstd_;  // Null for other files.
  std::string zstd_input_;
  size_t zstd_input_used_ = 0;
  bool inside_zstd_frame_ = false;
  std::string buffer_;
  absl::Status status_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_IO_UNPACKING_INPUT_H_
