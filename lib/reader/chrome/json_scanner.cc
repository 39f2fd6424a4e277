#include "reader/chrome/json_scanner.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "format/chunk.h"

namespace gpuprof::reader::chrome {
namespace {

void Append(absl::string_view piece, std::string& text) {
  const size_t room =
      format::kMaxNameBytes - std::min(text.size(), format::kMaxNameBytes);
  text.append(piece.data(), std::min(piece.size(), room));
}

void AppendUtf8(uint32_t code, std::string& text) {
  const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr uint32_t kLeads[] = {0, 0xC0, 0xE0, 0xF0};
  std::string bytes(1, static_cast<char>(kLeads[tail] | code >> 6 * tail));
  for (int left = tail; left-- > 0;) {
    bytes += static_cast<char>(0x80 | (code >> 6 * left & 0x3F));
  }
  Append(bytes, text);
}

bool IsInWord(char c) {
  return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '+';
}

}  // namespace

bool JsonScanner::Refill() {
  if (!ok()) return false;
  const bool first = bytes_read_ == 0;
  rest_ = input_.Read();
  bytes_read_ += rest_.size();
  if (first) absl::ConsumePrefix(&rest_, "\xEF\xBB\xBF");
  return !rest_.empty();
}

char JsonScanner::Take() {
  if (!Fill()) return '\0';
  const char next = rest_.front();
  rest_.remove_prefix(1);
  return next;
}

char JsonScanner::Peek() {
  for (; Fill(); rest_.remove_prefix(1)) {
    if (!absl::ascii_isspace(rest_.front())) return rest_.front();
  }
  return '\0';
}

void JsonScanner::Fail(absl::string_view expected) {
  if (!ok()) return;
  if (Fill()) {
    status_ = absl::DataLossError(absl::StrCat(
        "its JSON lacks ", expected, " at byte ", bytes_read_ - rest_.size()));
  } else {
    status_ = input_.status().ok()
                  ? absl::DataLossError("its JSON is cut short")
                  : input_.status();
  }
  rest_ = "";
}

bool JsonScanner::SeekDocument() {
  while (Peek() != '\0') {
    const absl::string_view after =
        absl::StripLeadingAsciiWhitespace(rest_.substr(1));
    // A log line such as "[INFO]" is none.
    if ((rest_.front() == '{' && absl::StartsWith(after, "\"")) ||
        (rest_.front() == '[' && absl::StartsWith(after, "{"))) {
      return true;
    }
    while (Fill() && Take() != '\n') {
    }
  }
  status_.Update(input_.status());
  return false;
}

void JsonScanner::Escape(std::string& text) {
  constexpr absl::string_view kLetters = "bfnrt";
  const char kind = Take();
  if (kind != 'u') {
    // Old versions of Kineto wrote backslashes as they came.
    if (!absl::StrContains("bfnrt\"\\/", kind)) Append("\\", text);
    const size_t letter = kLetters.find(kind);
    Append(
        {letter == absl::string_view::npos ? &kind : &"\b\f\n\r\t"[letter], 1},
        text);
    return;
  }
  std::string digits;
  while (digits.size() < 4 && Fill() && absl::ascii_isxdigit(rest_.front())) {
    digits += Take();
  }
  uint32_t code = 0;
  if (digits.size() < 4 || !absl::SimpleHexAtoi(digits, &code)) {
    Append("\\u" + digits, text);
    return;
  }
  // The first half of a surrogate pair is in `text` by now, as three bytes.
  const absl::string_view before = absl::string_view(text).substr(
      text.size() - std::min<size_t>(text.size(), 3));
  if ((code & 0xFC00) == 0xDC00 && before.size() == 3 && before[0] == '\xED' &&
      (before[1] & 0xF0) == 0xA0) {
    code = 0x10000 + ((before[1] & 0xF) << 16 | (before[2] & 0x3F) << 10) +
           (code & 0x3FF);
    text.resize(text.size() - 3);
  }
  AppendUtf8(code, text);
}

void JsonScanner::QuotedText(std::string& text) {
  Take();
  while (Fill()) {
    const size_t plain =
        std::find_if(rest_.begin(), rest_.end(),
                     [](char c) { return c == '"' || c == '\\'; }) -
        rest_.begin();
    Append(rest_.substr(0, plain), text);
    rest_.remove_prefix(plain);
    if (rest_.empty()) continue;
    if (Take() == '"') return;
    Escape(text);
  }
  Fail("a quote");
}

void JsonScanner::Text(std::string& text) {
  text.clear();
  const char first = Peek();
  if (first == '"') return QuotedText(text);
  if (first == '{' || first == '[') return Skip();
  if (!IsInWord(first)) return Fail("a value");
  while (Fill() && IsInWord(rest_.front())) {
    const size_t size =
        std::find_if_not(rest_.begin(), rest_.end(), IsInWord) - rest_.begin();
    Append(rest_.substr(0, size), text);
    rest_.remove_prefix(size);
  }
}

// Without recursion, so that no depth is too much.
void JsonScanner::Skip() {
  for (int64_t depth = 0; ok();) {
    const char next = Peek();
    if (next == '{' || next == '[') {
      ++depth;
      Take();
    } else if (depth > 0 && (next == '}' || next == ']')) {
      --depth;
      Take();
    } else if (depth > 0 && (next == ',' || next == ':')) {
      Take();
    } else {
      Text(ignored_);
    }
    if (depth == 0) return;
  }
}

bool JsonScanner::More(char closer) {
  const bool comma = Peek() == ',';
  if (comma) Take();
  if (Peek() == closer) {
    Take();
    return false;
  }
  if (!comma) Fail("a comma");
  return ok();
}

void JsonScanner::Object(absl::FunctionRef<void(absl::string_view)> member) {
  if (Peek() != '{') return Skip();
  Take();
  for (bool more = Peek() != '}' || More('}'); more; more = More('}')) {
    if (Peek() != '"') return Fail("a key");
    Text(key_);
    if (Peek() != ':') return Fail("a colon");
    Take();
    member(key_);
  }
}

void JsonScanner::Array(absl::FunctionRef<void()> element) {
  if (Peek() != '[') return Skip();
  Take();
  for (bool more = Peek() != ']' || More(']'); more; more = More(']')) {
    element();
  }
}

}  // namespace gpuprof::reader::chrome
