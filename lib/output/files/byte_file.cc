#include "output/files/byte_file.h"

#include <zlib.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"

namespace gpuprof::output {

ByteFile::ByteFile(const std::filesystem::path& path)
    : name_(path.filename()),
      file_(gzopen(path.c_str(), path.extension() == ".gz" ? "we3" : "weT")) {
  if (file_ == nullptr) {
    Fail();
  } else {
    gzbuffer(file_, 1 << 18);
  }
}

void ByteFile::Fail() {
  status_.Update(absl::UnavailableError(absl::StrCat(
      "cannot write ", name_, ": ", std::generic_category().message(errno))));
}

void ByteFile::Write(absl::string_view bytes) {
  if (status_.ok() &&
      gzfwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) {
    Fail();
  }
}

absl::Status ByteFile::Close() {
  if (file_ != nullptr && gzclose(std::exchange(file_, nullptr)) != Z_OK) {
    Fail();
  }
  return status_;
}

}  // namespace gpuprof::output
