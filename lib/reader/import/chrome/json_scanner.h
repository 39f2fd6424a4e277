// A streaming JSON parser for real traces. A JSON library cannot be used,
// because libraries reject the invalid escapes that Kineto, PyTorch's profiler,
// wrote (it left backslashes unescaped) and raw bytes in names. Also, a trace
// can be larger than memory, and a truncated trace must still yield the events
// before the cut.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_JSON_SCANNER_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_JSON_SCANNER_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "reader/import/text/parse.h"
#include "reader/io/read_ahead.h"

namespace gpuprof::reader::chrome {

// A pull parser: the caller consumes each value with the method for the type
// that it expects. After an error, status() is set and every method returns
// immediately.
class JsonScanner {
 public:
  // Parses the file, which may be compressed.
  explicit JsonScanner(const OpenContext& context) : input_(context) {}
  // Parses `text`, which must outlive the scanner.
  explicit JsonScanner(absl::string_view text)
      : rest_(text), bytes_read_(text.size()) {}

  // Skips lines, such as program output, up to the first that starts a JSON
  // object or an array of objects. Returns false if there is no such line.
  bool SeekDocument();

  // Skips whitespace, and returns the next character without consuming it.
  // Returns zero at the end of the input.
  char Peek() {
    do {
      const char* next = rest_.begin();
      while (next != rest_.end() && IsSpace(*next)) ++next;
      rest_.remove_prefix(next - rest_.begin());
    } while (rest_.empty() && Refill());
    return rest_.empty() ? '\0' : rest_.front();
  }

  // The Read methods and Skip each consume the next value. A value of an
  // unexpected type is skipped.

  // Returns the unescaped contents of a string, or the text of a number or
  // literal, truncated to 64 KiB. The result is valid until the next call.
  absl::string_view ReadView();
  void ReadText(std::string& text) {
    const absl::string_view view = ReadView();
    text.assign(view.data(), view.size());
  }
  std::optional<int64_t> ReadInt() { return ParseInteger(ReadView()); }
  // Calls on_member(key) for each member of an object. The callback must
  // consume the value, which invalidates `key`.
  template <typename Callback>
  void ReadObject(Callback on_member) {
    for (bool more = Enter('{', '}'); more; more = HasNext('}')) {
      const absl::string_view key = ReadKey();
      if (!ok()) return;
      on_member(key);
    }
  }
  // Calls on_element() for each element. The callback must consume the element.
  template <typename Callback>
  void ReadArray(Callback on_element) {
    for (bool more = Enter('[', ']'); more; more = HasNext(']')) on_element();
  }
  void Skip();
  // Like ReadArray, for an array of objects, but skips malformed objects and
  // returns their number. The callback must keep `first_key` set to the first
  // key of the latest object; recovery searches for that key.
  template <typename Callback>
  uint64_t ReadObjects(const std::string& first_key, Callback on_element) {
    uint64_t malformed = 0;
    for (bool more = Enter('[', ']'); more; more = HasNext(']')) {
      on_element();
      // After a syntax error, resume at the next object. If the file turns out
      // to be truncated, the failed object was cut off and is not malformed.
      while (!rest_at_error_.empty() && !first_key.empty()) {
        ++malformed;
        if (!SkipToObjectWith(first_key)) return malformed - (ok() ? 0 : 1);
        on_element();
      }
    }
    return malformed;
  }

  [[nodiscard]] bool ok() const { return status_.ok(); }
  [[nodiscard]] const absl::Status& status() const { return status_; }

 private:
  static bool IsSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

  // Recovers from a syntax error in an array of objects by skipping to the next
  // object whose first key is `key`. Returns false if there is none. In that
  // case the error is cleared only if the file ends with a closing bracket or
  // brace, which shows that it is not truncated.
  bool SkipToObjectWith(absl::string_view key);

  // Makes `rest_` non-empty. Returns false at the end or after an error.
  bool Fill() { return !rest_.empty() || Refill(); }
  bool Refill();
  [[nodiscard]] absl::Status InputStatus() const {
    return input_ ? input_->status() : absl::OkStatus();
  }
  // Consumes one character. Returns zero at the end of the input.
  char Take();
  // Records a syntax error, or truncation if the input has ended.
  void Fail(absl::string_view expected);
  // Consumes the opening bracket. Returns whether the container has a value.
  bool Enter(char opener, char closer);
  // Consumes a key and its colon.
  absl::string_view ReadKey();
  // The slow path of ReadView, for a value that has escapes or spans two blocks
  // of the file.
  void CopyValue(std::string& text);
  // Consumes the comma or closing bracket after a value. Returns whether
  // another value follows. A trailing comma is allowed.
  bool HasNext(char closer);
  // These consume a string, or an escape after its backslash, and append the
  // decoded bytes to `text`.
  void ReadQuoted(std::string& text);
  void ReadEscape(std::string& text);

  std::optional<ReadAhead> input_;  // Unset when parsing a string.
  absl::string_view rest_;          // The unconsumed part of the current block.
  // The value of `rest_` at the last syntax error, where recovery starts.
  absl::string_view rest_at_error_;
  uint64_t bytes_read_ = 0;
  // Text that recovery consumed and pushed back, and the rest of the block,
  // which is read after that text.
  std::string pushback_;
  absl::string_view after_pushback_;
  bool skipped_to_end_ = false;  // Recovery reached the end of the file.
  // Storage for a key and a value that cannot be views into the input.
  std::string key_;
  std::string copied_;
  absl::Status status_;
};

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_JSON_SCANNER_H_
