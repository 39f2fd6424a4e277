// Reads JSON as it streams by. The libraries want a whole, valid document, and
// real traces are larger than memory, cut short, and have raw bytes in names.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_JSON_SCANNER_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_JSON_SCANNER_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "reader/io/read_ahead.h"
#include "reader/import/text/spellings.h"

namespace gpuprof::reader::chrome {

// After a failure every method returns at once.
class JsonScanner {
 public:
  explicit JsonScanner(const Opening& opening) : input_(opening) {}
  // `text` must outlive it.
  explicit JsonScanner(absl::string_view text)
      : rest_(text), bytes_read_(text.size()) {}

  // Skips lines until one begins an object, or an array of them, and stands on
  // that. Returns false if there is none.
  bool SeekDocument();

  // The first character of the next value, or zero if there is none.
  char Peek() {
    do {
      const char* next = rest_.begin();
      while (next != rest_.end() && IsSpace(*next)) ++next;
      rest_.remove_prefix(next - rest_.begin());
    } while (rest_.empty() && Refill());
    return rest_.empty() ? '\0' : rest_.front();
  }

  // Each of these takes the next value. One of another type is skipped.

  // A string's contents, or a number as it is spelt. It is cut at 64 KiB, and
  // lasts until the next call.
  absl::string_view View();
  void Text(std::string& text) {
    const absl::string_view view = View();
    text.assign(view.data(), view.size());
  }
  std::optional<int64_t> Integer() { return IntegerIn(View()); }
  // The callbacks must take the value. The key lasts until they do.
  template <typename Member>
  void Object(Member member) {
    for (bool more = Enter('{', '}'); more; more = More('}')) {
      const absl::string_view key = Key();
      if (!ok()) return;
      member(key);
    }
  }
  template <typename Element>
  void Array(Element element) {
    for (bool more = Enter('[', ']'); more; more = More(']')) element();
  }
  void Skip();
  // Like Array, for objects, but goes on after one that is malformed, and
  // returns their number. `first_key` is that of the latest object.
  template <typename Element>
  uint64_t ArrayOfObjects(const std::string& first_key, Element element) {
    uint64_t malformed = 0;
    for (bool more = Enter('[', ']'); more; more = More(']')) {
      element();
      while (!rest_after_fault_.empty() && !first_key.empty()) {
        ++malformed;
        if (!SkipToObjectWith(first_key)) return malformed - (ok() ? 0 : 1);
        element();
      }
    }
    return malformed;
  }

  [[nodiscard]] bool ok() const { return status_.ok(); }
  [[nodiscard]] const absl::Status& status() const { return status_; }

 private:
  static bool IsSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

  // After a fault of syntax inside an array of objects, goes on to the next
  // object that begins with `key`. Returns
  // false if there is none. The fault is then forgiven only if the file ends as
  // JSON does.
  bool SkipToObjectWith(absl::string_view key);

  // Returns whether there is anything left.
  bool Fill() { return !rest_.empty() || Refill(); }
  bool Refill();
  [[nodiscard]] absl::Status StatusOfInput() const {
    return input_ ? input_->status() : absl::OkStatus();
  }
  char Take();
  void Fail(absl::string_view expected);
  // Returns whether there is a first value.
  bool Enter(char opener, char closer);
  absl::string_view Key();
  // For what has escapes, or lies in two pieces of the file.
  void CopyValue(std::string& text);
  // Reads the separator after a value. Returns whether another one follows.
  bool More(char closer);
  void QuotedText(std::string& text);
  void Escape(std::string& text);

  std::optional<ReadAhead> input_;
  absl::string_view rest_;
  absl::string_view rest_after_fault_;
  uint64_t bytes_read_ = 0;
  std::string put_back_;  // Read again, before the rest of the piece.
  absl::string_view after_put_back_;
  bool gave_up_ = false;  // It has skipped to the end of the file.
  std::string key_;
  std::string copied_;
  absl::Status status_;
};

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_JSON_SCANNER_H_
