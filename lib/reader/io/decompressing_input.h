// Reads a file sequentially, and decompresses it if it is in gzip or zstd
// format.
#ifndef GPUPROF_LIB_READER_IO_DECOMPRESSING_INPUT_H_
#define GPUPROF_LIB_READER_IO_DECOMPRESSING_INPUT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct gzFile_s;     // NOLINT(readability-identifier-naming): zlib's name
struct ZSTD_DCtx_s;  // NOLINT(readability-identifier-naming): zstd's name

namespace gpuprof::reader {

class DecompressingInput {
 public:
  // Opens a regular file. Check status() for errors.
  explicit DecompressingInput(const std::string& path);

  // Returns the next bytes, which are valid until the next call. The result is
  // empty at the end of the file or after an error.
  absl::string_view Read(size_t max_bytes = size_t{1} << 20);

  // Like Read(), but replaces the contents of `bytes`.
  void ReadInto(std::string& bytes, size_t max_bytes);

  // How many bytes of the file have been read, before decompression.
  [[nodiscard]] uint64_t offset() const;
  [[nodiscard]] bool is_compressed() const;
  [[nodiscard]] const absl::Status& status() const { return status_; }

 private:
  struct Close {
    void operator()(gzFile_s* file) const;
    void operator()(ZSTD_DCtx_s* context) const;
  };

  // zlib passes the bytes of a non-gzip file through unchanged, so this also
  // reads plain files and the input for zstd.
  void ReadThroughZlib(std::string& bytes, size_t max_bytes);
  void ReadThroughZstd(std::string& bytes, size_t max_bytes);

  std::unique_ptr<gzFile_s, Close> file_;
  std::unique_ptr<ZSTD_DCtx_s, Close> zstd_;  // Null unless it is zstd.
  std::string zstd_input_;
  size_t zstd_input_used_ = 0;
  bool inside_zstd_frame_ = false;
  std::string buffer_;
  absl::Status status_;
};

// Returns the decompressed contents, or fails if they exceed `max_bytes`.
absl::StatusOr<std::string> ReadWholeFile(const std::string& path,
                                          size_t max_bytes);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_IO_DECOMPRESSING_INPUT_H_
