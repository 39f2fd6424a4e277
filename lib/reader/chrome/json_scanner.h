// Reads JSON as it streams by. The libraries want a whole, valid document, and
// real traces are larger than memory, cut short, and have raw bytes in names.
#ifndef GPUPROF_LIB_READER_CHROME_JSON_SCANNER_H_
#define GPUPROF_LIB_READER_CHROME_JSON_SCANNER_H_

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "reader/gzip_input.h"

namespace gpuprof::reader::chrome {

// After a failure every method returns at once.
class JsonScanner {
 public:
  explicit JsonScanner(const std::string& path) : input_(path) {}

  // Skips lines until one begins an object, or an array of them, and stands on
  // that. Returns false if there is none.
  bool SeekDocument();

  // The first character of the next value, or zero if there is none.
  char Peek();

  // Each of these takes the next value. One of another type is skipped.

  // A string's contents, or a number as it is spelt. It is cut at 64 KiB.
  void Text(std::string& text);
  // The callbacks must take the value. The key lasts until they do.
  void Object(absl::FunctionRef<void(absl::string_view key)> member);
  void Array(absl::FunctionRef<void()> element);
  void Skip();

  [[nodiscard]] bool ok() const { return status_.ok(); }
  [[nodiscard]] const absl::Status& status() const { return status_; }

 private:
  // Returns whether there is anything left.
  bool Fill() { return !rest_.empty() || Refill(); }
  bool Refill();
  char Take();
  void Fail(absl::string_view expected);
  // Reads the separator after a value. Returns whether another one follows.
  bool More(char closer);
  void QuotedText(std::string& text);
  void Escape(std::string& text);

  GzipInput input_;
  absl::string_view rest_;
  uint64_t bytes_read_ = 0;
  std::string key_;
  std::string ignored_;
  absl::Status status_;
};

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_CHROME_JSON_SCANNER_H_
