// Reads a plain, gzip or zstd file sequentially. All bytes are read through
// zlib, which decompresses gzip and passes other files through unchanged. A
// zstd file is then decompressed in a second stage.
#include "reader/io/decompressing_input.h"

#include <zlib.h>
#include <zstd.h>

#include <filesystem>
#include <system_error>

namespace gpuprof::reader {

void DecompressingInput::Close::operator()(gzFile_s* file) const {
  gzclose(file);
}

void DecompressingInput::Close::operator()(ZSTD_DCtx* context) const {
  ZSTD_freeDCtx(context);
}

DecompressingInput::DecompressingInput(const std::string& path) {
  std::error_code ignored;
  // Opening a pipe would block until it has a writer, and a pipe cannot be
  // reread.
  if (std::filesystem::is_regular_file(path, ignored)) {
    file_.reset(gzopen(path.c_str(), "rbe"));
  }
  if (file_ == nullptr) {
    status_ = absl::NotFoundError("the file cannot be opened");
    return;
  }
  // zlib detects gzip by itself. Any other file may be zstd, so check its
  // start.
  uint32_t magic = 0;
  if (!is_compressed() &&
      gzread(file_.get(), &magic, sizeof magic) == sizeof magic &&
      magic == ZSTD_MAGICNUMBER) {
    zstd_.reset(ZSTD_createDCtx());
  }
  gzrewind(file_.get());
}

bool DecompressingInput::is_compressed() const {
  return zstd_ != nullptr || (file_ != nullptr && gzdirect(file_.get()) == 0);
}

uint64_t DecompressingInput::offset() const {
  return file_ == nullptr ? 0 : gzoffset(file_.get());
}

absl::string_view DecompressingInput::Read(size_t max_bytes) {
  ReadInto(buffer_, max_bytes);
  return buffer_;
}

void DecompressingInput::ReadInto(std::string& bytes, size_t max_bytes) {
  if (zstd_ == nullptr) return ReadThroughZlib(bytes, max_bytes);
  ReadThroughZstd(bytes, max_bytes);
}

void DecompressingInput::ReadThroughZstd(std::string& bytes, size_t max_bytes) {
  bytes.resize(max_bytes);
  ZSTD_outBuffer out = {bytes.data(), bytes.size(), 0};
  while (status_.ok() && out.pos < out.size) {
    if (zstd_input_used_ == zstd_input_.size()) {
      ReadThroughZlib(zstd_input_, ZSTD_DStreamInSize());
      zstd_input_used_ = 0;
    }
    if (zstd_input_.empty() && !inside_zstd_frame_) break;
    ZSTD_inBuffer in = {zstd_input_.data(), zstd_input_.size(),
                        zstd_input_used_};
    const size_t before = out.pos;
    const size_t result = ZSTD_decompressStream(zstd_.get(), &out, &in);
    zstd_input_used_ = in.pos;
    inside_zstd_frame_ = result != 0;
    // The second case is truncation: the input has ended inside a frame, and
    // zstd has no more output.
    if (ZSTD_isError(result) != 0 ||
        (in.size == 0 && out.pos == before && inside_zstd_frame_)) {
      status_ = absl::DataLossError("the zstd file is damaged or cut short");
    }
  }
  bytes.resize(out.pos);
}

void DecompressingInput::ReadThroughZlib(std::string& bytes, size_t max_bytes) {
  bytes.resize(status_.ok() ? max_bytes : 0);
  if (bytes.empty()) return;
  const int size = gzread(file_.get(), bytes.data(), max_bytes);
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error != Z_OK) {
    status_ = absl::DataLossError(
        error == Z_ERRNO ? "the file cannot be read"
                         : "the gzip file is damaged or cut short");
  }
  bytes.resize(size < 0 ? 0 : size);
}

absl::StatusOr<std::string> ReadWholeFile(const std::string& path,
                                          size_t max_bytes) {
  DecompressingInput input(path);
  std::string bytes;
  for (absl::string_view part = input.Read(); !part.empty();
       part = input.Read()) {
    if (bytes.size() + part.size() > max_bytes) {
      return absl::ResourceExhaustedError("the file is larger than " +
                                          std::to_string(max_bytes >> 20) +
                                          " MiB");
    }
    bytes.append(part.data(), part.size());
  }
  if (!input.status().ok()) return input.status();
  return bytes;
}

}  // namespace gpuprof::reader
