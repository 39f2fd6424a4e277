// Gives random access to a compressed file by decompressing it into a temporary
// file. That file is unlinked as soon as it is complete, so it disappears when
// its descriptor is closed.
#include "reader/io/seekable_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/io/decompressing_input.h"

namespace gpuprof::reader {
namespace {

constexpr uint64_t kMaxBytes = uint64_t{256} << 30;

absl::Status TempFileError(const std::string& path) {
  return absl::UnavailableError(
      absl::StrCat("cannot decompress or copy the file into ", path, ": ",
                   std::generic_category().message(errno), "; set TMPDIR"));
}

absl::Status Decompress(DecompressingInput& input, int output,
                        const std::string& path) {
  for (uint64_t total = 0; total <= kMaxBytes;) {
    const absl::string_view block = input.Read();
    if (block.empty()) return input.status();
    errno = ENOSPC;  // A short write does not set errno.
    if (std::cmp_not_equal(write(output, block.data(), block.size()),
                           block.size())) {
      return TempFileError(path);
    }
    total += block.size();
  }
  return absl::DataLossError("the file decompresses to more than 256 GiB");
}

// Writes the contents of `input` to a temporary file without a name.
absl::StatusOr<SeekableFile> ToTempFile(
    const std::string& name, DecompressingInput& input,
    absl::FunctionRef<void(const std::string&)> on_path) {
  std::error_code ignored;
  std::string path =
      std::filesystem::temp_directory_path(ignored) / "gpuprof-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) return TempFileError(path);
  // The /proc path still opens the file after it has been unlinked.
  SeekableFile file = {name,
                       absl::StrCat("/proc/self/fd/", descriptor),
                       {new int(descriptor), [](const int* open) {
                          close(*open);
                          delete open;
                        }}};
  absl::Status status = Decompress(input, descriptor, path);
  if (status.ok()) on_path(path);
  unlink(path.c_str());
  if (!status.ok()) return status;
  return file;
}

}  // namespace

absl::StatusOr<SeekableFile> SeekableFile::Open(
    const std::string& name,
    absl::FunctionRef<void(const std::string&)> on_path) {
  DecompressingInput input(name);
  if (!input.is_compressed()) {
    on_path(name);
    return SeekableFile{name, name};
  }
  return ToTempFile(name, input, on_path);
}

absl::StatusOr<SeekableFile> SeekableFile::CopyOf(const std::string& name) {
  DecompressingInput input(name);
  if (!input.status().ok()) return input.status();
  return ToTempFile(name, input, [](const std::string& /*path*/) {});
}

}  // namespace gpuprof::reader
