#include "reader/io/unpacking_input.h"

#include <zlib.h>
#include <zstd.h>

#include <filesystem>
#include <system_error>

namespace gpuprof::reader {

void UnpackingInput::Close::operator()(gzFile_s* file) const { gzclose(file); }

void UnpackingInput::Close::operator()(ZSTD_DCtx* context) const {
  ZSTD_freeDCtx(context);
}

UnpackingInput::UnpackingInput(const std::string& path) {
  std::error_code ignored;
  // A pipe would wait for a writer, and could be read only once.
  if (std::filesystem::is_regular_file(path, ignored)) {
    file_.reset(gzopen(path.c_str(), "rbe"));
  }
  if (file_ == nullptr) {
    status_ = absl::NotFoundError("it cannot be opened");
    return;
  }
  uint32_t magic = 0;
  if (!packed() && gzread(file_.get(), &magic, sizeof magic) == sizeof magic &&
      magic == ZSTD_MAGICNUMBER) {
    zstd_.reset(ZSTD_createDCtx());
  }
  gzrewind(file_.get());
}

bool UnpackingInput::packed() const {
  return zstd_ != nullptr || (file_ != nullptr && gzdirect(file_.get()) == 0);
}

uint64_t UnpackingInput::offset() const {
  return file_ == nullptr ? 0 : gzoffset(file_.get());
}

absl::string_view UnpackingInput::Read(size_t most_bytes) {
  ReadInto(buffer_, most_bytes);
  return buffer_;
}

void UnpackingInput::ReadInto(std::string& bytes, size_t most_bytes) {
  if (zstd_ == nullptr) return ReadThroughZlib(bytes, most_bytes);
  ReadThroughZstd(bytes, most_bytes);
}

void UnpackingInput::ReadThroughZstd(std::string& bytes, size_t most_bytes) {
  bytes.resize(most_bytes);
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
    if (ZSTD_isError(result) != 0 ||
        (in.size == 0 && out.pos == before && inside_zstd_frame_)) {
      status_ = absl::DataLossError("the zstd file is damaged or cut short");
    }
  }
  bytes.resize(out.pos);
}

void UnpackingInput::ReadThroughZlib(std::string& bytes, size_t most_bytes) {
  bytes.resize(status_.ok() ? most_bytes : 0);
  if (bytes.empty()) return;
  const int size = gzread(file_.get(), bytes.data(), most_bytes);
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error != Z_OK) {
    status_ = absl::DataLossError(
        error == Z_ERRNO ? "it cannot be read"
                         : "the gzip file is damaged or cut short");
  }
  bytes.resize(size < 0 ? 0 : size);
}

}  // namespace gpuprof::reader
