// A file that can be read anywhere, also if it is gzipped.
#ifndef GPUPROF_LIB_READER_IO_PLAIN_FILE_H_
#define GPUPROF_LIB_READER_IO_PLAIN_FILE_H_

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace gpuprof::reader {

struct PlainFile {
  // Unpacks a gzipped one into TMPDIR, and then takes its name away. Before
  // that `open_now` gets the path, because SQLite insists on a name.
  static absl::StatusOr<PlainFile> Of(
      const std::string& name,
      absl::FunctionRef<void(const std::string&)> open_now =
          [](const std::string& /*path*/) {});

  std::string name;  // As the user knows it.
  std::string path;  // Can be opened while a copy of this exists.
  std::shared_ptr<const int> unpacked;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_IO_PLAIN_FILE_H_
