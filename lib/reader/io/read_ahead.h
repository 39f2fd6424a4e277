// Reads a file sequentially for the text importers. A background thread reads
// and decompresses the next block while the caller parses the current one.
#ifndef GPUPROF_LIB_READER_IO_READ_AHEAD_H_
#define GPUPROF_LIB_READER_IO_READ_AHEAD_H_

#include <future>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "reader/io/decompressing_input.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader {

// Strips a UTF-8 byte order mark from the start of a file.
inline absl::string_view WithoutByteOrderMark(absl::string_view start) {
  return absl::StripPrefix(start, "\xEF\xBB\xBF");
}

class ReadAhead {
 public:
  // Opens `context.path`. Reading updates `context.progress`.
  explicit ReadAhead(const OpenContext& context);

  // Returns the next block, which is valid until the next call. A byte order
  // mark is removed. The result is empty at the end of the file or after an
  // error.
  absl::string_view Read();

  // Calls `visit` for each remaining line. Lines are truncated to 1 MiB, and
  // may be empty.
  void ForEachLine(absl::FunctionRef<void(absl::string_view)> visit);

  // The status of the blocks that Read() has returned so far.
  [[nodiscard]] const absl::Status& status() const { return status_; }

 private:
  DecompressingInput input_;
  Progress& progress_;
  uint64_t file_bytes_;
  bool is_started_ = false;
  absl::Status status_;
  std::string current_;
  std::string next_;
  // Declared last, so that its destructor waits for the background thread
  // before the other members are destroyed.
  std::future<void> prefetch_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_IO_READ_AHEAD_H_
