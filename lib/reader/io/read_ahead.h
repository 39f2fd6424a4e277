// Reads a file from start to end, and unpacks the next piece on another thread
// while the last is parsed.
#ifndef GPUPROF_LIB_READER_IO_READ_AHEAD_H_
#define GPUPROF_LIB_READER_IO_READ_AHEAD_H_

#include <future>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "reader/model/process_source.h"
#include "reader/io/unpacking_input.h"

namespace gpuprof::reader {

inline absl::string_view WithoutByteOrderMark(absl::string_view start) {
  return absl::StripPrefix(start, "\xEF\xBB\xBF");
}

class ReadAhead {
 public:
  explicit ReadAhead(const Opening& opening);

  // The next bytes, which last until the next call, without a byte-order mark.
  // None at the end, or after a failure.
  absl::string_view Read();

  // Reads all the rest. A line is cut at 1 MiB, and may be empty.
  void ForEachLine(absl::FunctionRef<void(absl::string_view)> take);

  // Of what Read has returned.
  [[nodiscard]] const absl::Status& status() const { return status_; }

 private:
  UnpackingInput input_;
  Progress& progress_;
  uint64_t file_bytes_;
  bool begun_ = false;
  absl::Status status_;
  std::string current_;
  std::string next_;
  std::future<void> reading_;  // Last, so that it ends before the rest goes.
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_IO_READ_AHEAD_H_
