#include "reader/io/plain_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/io/unpacking_input.h"

namespace gpuprof::reader {
namespace {

constexpr uint64_t kMaxUnpackedBytes = uint64_t{256} << 30;

absl::Status CannotUnpack(const std::string& path) {
  return absl::UnavailableError(
      absl::StrCat("cannot unpack it into ", path, ": ",
                   std::generic_category().message(errno), "; set TMPDIR"));
}

absl::Status Unpack(UnpackingInput& input, int output,
                    const std::string& path) {
  for (uint64_t total = 0; total <= kMaxUnpackedBytes;) {
    const absl::string_view piece = input.Read();
    if (piece.empty()) return input.status();
    errno = ENOSPC;  // A short write sets none.
    if (std::cmp_not_equal(write(output, piece.data(), piece.size()),
                           piece.size())) {
      return CannotUnpack(path);
    }
    total += piece.size();
  }
  return absl::DataLossError("unpacked, it is over the limit of 256 GiB");
}

}  // namespace

absl::StatusOr<PlainFile> PlainFile::Of(
    const std::string& name,
    absl::FunctionRef<void(const std::string&)> open_now) {
  UnpackingInput input(name);
  if (!input.packed()) {
    open_now(name);
    return PlainFile{name, name};
  }
  std::error_code ignored;
  std::string path =
      std::filesystem::temp_directory_path(ignored) / "gpuprof-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) return CannotUnpack(path);
  PlainFile file = {name,
                    absl::StrCat("/proc/self/fd/", descriptor),
                    {new int(descriptor), [](const int* open) {
                       close(*open);
                       delete open;
                     }}};
  absl::Status status = Unpack(input, descriptor, path);
  if (status.ok()) open_now(path);
  unlink(path.c_str());
  if (!status.ok()) return status;
  return file;
}

}  // namespace gpuprof::reader
