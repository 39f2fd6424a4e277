// A buffered output file for exports and HTML pages. It writes through zlib,
// which compresses with gzip if the name ends in .gz, and otherwise passes the
// bytes through unchanged.
#include "output/files/byte_file.h"

#include <zlib.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"

namespace gpuprof::output {

// In the mode of gzopen, "e" is O_CLOEXEC, "3" is the compression level, and
// "T" turns compression off.
ByteFile::ByteFile(const std::filesystem::path& path)
    : name_(path.filename()),
      file_(gzopen(path.c_str(), path.extension() == ".gz" ? "we3" : "weT")) {
  if (file_ == nullptr) {
    RecordError();
  } else {
    gzbuffer(file_, 1 << 18);
  }
}

void ByteFile::RecordError() {
  status_.Update(absl::UnavailableError(absl::StrCat(
      "cannot write ", name_, ": ", std::generic_category().message(errno))));
}

void ByteFile::Write(absl::string_view bytes) {
  if (status_.ok() &&
      gzfwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) {
    RecordError();
  }
}

absl::Status ByteFile::Close() {
  if (file_ != nullptr && gzclose(std::exchange(file_, nullptr)) != Z_OK) {
    RecordError();
  }
  return status_;
}

}  // namespace gpuprof::output
