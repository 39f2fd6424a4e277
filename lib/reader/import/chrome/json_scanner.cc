// Tokenizes JSON one block of the file at a time, tolerating invalid escapes
// and recovering from malformed events. A value is returned as a view into the
// block, and is copied only if it has escapes or spans two blocks.
#include "reader/import/chrome/json_scanner.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/format/chunk.h"

namespace gpuprof::reader::chrome {
namespace {

// Appends `piece` to `text`, but never beyond the maximum length of a name.
void Append(absl::string_view piece, std::string& text) {
  const size_t room =
      format::kMaxNameBytes - std::min(text.size(), format::kMaxNameBytes);
  text.append(piece.data(), std::min(piece.size(), room));
}

void AppendUtf8(uint32_t code, std::string& text) {
  const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr uint32_t kLeadBytes[] = {0, 0xC0, 0xE0, 0xF0};
  std::string bytes(1, static_cast<char>(kLeadBytes[tail] | code >> 6 * tail));
  for (int left = tail; left-- > 0;) {
    bytes += static_cast<char>(0x80 | (code >> 6 * left & 0x3F));
  }
  Append(bytes, text);
}

// Whether `c` can be part of a number or a literal such as `true`.
bool IsTokenChar(char c) {
  return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '+';
}

// Returns the offset of the first quote or backslash, or the size of `text` if
// there is none. Tests eight bytes at a time.
size_t FindQuoteOrEscape(absl::string_view text) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  // Sets the top bit of the first zero byte of `word`, and of no byte before
  // it. XOR with a repeated character makes that character's bytes zero.
  const auto zero_bytes = [](uint64_t word) {
    return (word - kOnes) & ~word & kOnes * 0x80;
  };
  size_t size = 0;
  for (uint64_t word = 0; size + sizeof word <= text.size();
       size += sizeof word) {
    static_assert(std::endian::native == std::endian::little);
    std::memcpy(&word, text.data() + size, sizeof word);
    const uint64_t hits =
        zero_bytes(word ^ kOnes * '"') | zero_bytes(word ^ kOnes * '\\');
    if (hits != 0) return size + std::countr_zero(hits) / 8;
  }
  return std::min(text.find_first_of("\"\\", size), text.size());
}

}  // namespace

bool JsonScanner::Refill() {
  if (!ok()) return false;
  rest_ = std::exchange(after_pushback_, "");
  if (!rest_.empty() || !input_) return !rest_.empty();
  rest_ = input_->Read();
  bytes_read_ += rest_.size();
  return !rest_.empty();
}

char JsonScanner::Take() {
  if (!Fill()) return '\0';
  const char next = rest_.front();
  rest_.remove_prefix(1);
  return next;
}

void JsonScanner::Fail(absl::string_view expected) {
  if (!ok() || skipped_to_end_) return;
  if (Fill()) {
    status_ = absl::DataLossError(absl::StrCat("invalid JSON: expected ",
                                               expected, " at byte ",
                                               bytes_read_ - rest_.size()));
    rest_at_error_ = rest_;
  } else {
    status_ = InputStatus().ok() ? absl::DataLossError("the JSON is cut short")
                                 : InputStatus();
  }
  rest_ = "";
}

bool JsonScanner::SkipToObjectWith(absl::string_view key) {
  const absl::Status error = std::exchange(status_, absl::OkStatus());
  rest_ = std::exchange(rest_at_error_, "");
  // Whitespace in the input is ignored while matching.
  const std::string pattern = absl::StrCat(",{\"", key, "\"");
  size_t matched = 0;
  char last = '\0';
  while (matched < pattern.size() && Fill()) {
    const char next = Take();
    if (IsSpace(next)) continue;
    last = next;
    matched = next == pattern[matched] ? matched + 1 : next == ',' ? 1 : 0;
  }
  if (matched < pattern.size()) {
    const bool is_complete = InputStatus().ok() && (last == '}' || last == ']');
    if (!is_complete) status_ = error;
    skipped_to_end_ = true;
    return false;
  }
  // Push back the start of the object. It needs a copy, because the matched
  // text may have been in an earlier block of the file.
  after_pushback_ = rest_;
  rest_ = pushback_ = pattern.substr(1);
  return true;
}

bool JsonScanner::SeekDocument() {
  while (Peek() != '\0') {
    const absl::string_view after =
        absl::StripLeadingAsciiWhitespace(rest_.substr(1));
    // Check the second token too, to reject a log line such as "[INFO]".
    if ((rest_.front() == '{' && absl::StartsWith(after, "\"")) ||
        (rest_.front() == '[' && absl::StartsWith(after, "{"))) {
      return true;
    }
    while (Fill() && Take() != '\n') {
    }
  }
  status_.Update(InputStatus());
  return false;
}

void JsonScanner::ReadEscape(std::string& text) {
  constexpr absl::string_view kLetters = "bfnrt";
  const char kind = Take();
  if (kind != 'u') {
    // Old versions of Kineto did not escape backslashes, so keep the backslash
    // of an invalid escape as a literal character.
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
  // If this is a low surrogate, the high surrogate was already appended to
  // `text` as three bytes. Replace those with the combined code point.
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

void JsonScanner::ReadQuoted(std::string& text) {
  Take();
  while (Fill()) {
    const size_t length = FindQuoteOrEscape(rest_);
    Append(rest_.substr(0, length), text);
    rest_.remove_prefix(length);
    if (rest_.empty()) continue;
    if (Take() == '"') return;
    ReadEscape(text);
  }
  Fail("a quote");
}

absl::string_view JsonScanner::ReadView() {
  const bool quoted = Peek() == '"';
  size_t end = 0;
  if (quoted) {
    end = 1 + FindQuoteOrEscape(rest_.substr(1));
  } else {
    while (end < rest_.size() && IsTokenChar(rest_[end])) ++end;
  }
  if (end == 0 || end == rest_.size() || (quoted && rest_[end] != '"')) {
    CopyValue(copied_);
    return copied_;
  }
  const size_t quote = quoted ? 1 : 0;
  const absl::string_view value(rest_.data() + quote,
                                std::min(end - quote, format::kMaxNameBytes));
  rest_.remove_prefix(end + quote);
  return value;
}

void JsonScanner::CopyValue(std::string& text) {
  text.clear();
  const char first = Peek();
  if (first == '"') return ReadQuoted(text);
  if (first == '{' || first == '[') return Skip();
  if (!IsTokenChar(first)) return Fail("a value");
  while (Fill() && IsTokenChar(rest_.front())) {
    const size_t size =
        std::find_if_not(rest_.begin(), rest_.end(), IsTokenChar) -
        rest_.begin();
    Append(rest_.substr(0, size), text);
    rest_.remove_prefix(size);
  }
}

// Iterative, so that deep nesting cannot overflow the stack.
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
      ReadView();
    }
    if (depth == 0) return;
  }
}

bool JsonScanner::HasNext(char closer) {
  const bool comma = Peek() == ',';
  if (comma) Take();
  if (Peek() == closer) {
    Take();
    return false;
  }
  if (!comma) Fail("a comma");
  return ok() && !skipped_to_end_;
}

bool JsonScanner::Enter(char opener, char closer) {
  if (Peek() != opener) {
    Skip();
    return false;
  }
  Take();
  return Peek() != closer || HasNext(closer);
}

absl::string_view JsonScanner::ReadKey() {
  if (Peek() != '"') Fail("a key");
  absl::string_view key = ReadView();
  if (rest_.empty() || rest_.front() != ':') {
    // Peek may load the next block, which would invalidate `key`.
    key = key_.assign(key.begin(), key.end());
    if (Peek() != ':') Fail("a colon");
  }
  Take();
  return key;
}

}  // namespace gpuprof::reader::chrome
