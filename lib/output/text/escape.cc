// Makes arbitrary names safe and short enough to display: escapes invalid UTF-8
// and control characters, measures text in terminal columns, and abbreviates
// C++ signatures.
#include "output/text/escape.h"

#include <algorithm>
#include <clocale>
#include <cstdint>
#include <cwchar>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace gpuprof::output {
namespace {

// One decoded UTF-8 sequence. The default value stands for one invalid byte.
struct CodePoint {
  char32_t code = 0;
  size_t bytes = 1;
  bool is_valid = false;
};

// Decodes the start of `text`, which must not be empty. Overlong encodings and
// surrogates are invalid.
CodePoint DecodeFirst(absl::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1, true};
  const size_t bytes = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < bytes) return {};
  char32_t code = lead & (0x7F >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xC0) != 0x80) return {};
    code = code << 6 | (next & 0x3F);
  }
  // The lowest code point that needs each number of bytes.
  constexpr char32_t kMinCode[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kMinCode[bytes] || code > 0x10FFFF || is_surrogate) return {};
  return {code, bytes, true};
}

// Returns true for the C0 and C1 control codes, and for the Unicode characters
// that break lines or change the direction of text.
bool IsControl(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) ||
         (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string Escape(absl::string_view bytes, bool escape_controls) {
  std::string text;
  while (!bytes.empty()) {
    const CodePoint next = DecodeFirst(bytes);
    const bool is_verbatim =
        next.is_valid && !(escape_controls && IsControl(next.code));
    for (const char byte : bytes.substr(0, next.bytes)) {
      if (is_verbatim) {
        text += byte;
      } else {
        absl::StrAppendFormat(&text, "\\x%02x", static_cast<uint8_t>(byte));
      }
    }
    bytes.remove_prefix(next.bytes);
  }
  return text;
}

// wcwidth depends on the locale, so this thread switches to UTF-8 for the call.
size_t CodePointWidth(char32_t code) {
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (code < 0x80 || kUtf8 == nullptr) return 1;
  locale_t previous = uselocale(kUtf8);
  const int width = wcwidth(static_cast<wchar_t>(code));
  uselocale(previous);
  return width < 0 ? 1 : width;
}

// Removes the final parenthesized list from a signature, if it has one.
absl::string_view WithoutParameters(absl::string_view signature) {
  if (!absl::EndsWith(signature, ")")) return signature;
  int depth = 0;
  for (size_t i = signature.size(); i-- > 1;) {
    if (signature[i] == ')') ++depth;
    if (signature[i] == '(' && --depth == 0) return signature.substr(0, i);
  }
  return signature;
}

// Replaces whatever is nested in more than `max_depth` pairs of <> or () with
// "...".
std::string CollapseBrackets(absl::string_view name, int max_depth) {
  std::string text;
  int depth = 0;
  for (const char c : name) {
    if (c == '>' || c == ')') depth = std::max(depth - 1, 0);
    if (depth <= max_depth) text += c;
    if ((c == '<' || c == '(') && depth++ == max_depth) text += "...";
  }
  // Some demanglers put a cast before each number, as in <(int)4>. Remove the
  // collapsed casts.
  return absl::StrReplaceAll(
      text, {{"<(...)", "<"}, {", (...)", ", "}, {"(...)", "()"}});
}

}  // namespace

std::string ValidUtf8(absl::string_view bytes) { return Escape(bytes, false); }

std::string Printable(absl::string_view bytes) { return Escape(bytes, true); }

size_t DisplayWidth(absl::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const CodePoint next = DecodeFirst(text);
    width += CodePointWidth(next.code);
    text.remove_prefix(next.bytes);
  }
  return width;
}

std::string Truncate(absl::string_view text, size_t width) {
  if (DisplayWidth(text) <= width) return std::string(text);
  constexpr absl::string_view kEllipsis = "...";
  size_t end = 0;
  for (size_t used = kEllipsis.size();;) {
    const CodePoint next = DecodeFirst(text.substr(end));
    used += CodePointWidth(next.code);
    if (used > width) break;
    end += next.bytes;
  }
  return absl::StrFormat("%s%s", text.substr(0, end), kEllipsis);
}

std::string TruncateMiddle(absl::string_view text, size_t width) {
  size_t tail_width = DisplayWidth(text);
  if (tail_width <= width) return std::string(text);
  absl::string_view tail = text;
  while (tail_width > width / 3) {
    const CodePoint next = DecodeFirst(tail);
    tail_width -= CodePointWidth(next.code);
    tail.remove_prefix(next.bytes);
  }
  return Truncate(text, width - tail_width).append(tail.data(), tail.size());
}

std::string ShortenSignature(absl::string_view signature, size_t width) {
  if (DisplayWidth(signature) <= width) return std::string(signature);
  std::string name = absl::StrReplaceAll(
      WithoutParameters(absl::StripPrefix(signature, "void ")),
      {{"(anonymous namespace)::", ""}});
  // Nsight Systems numbers lambdas as " (instance 12)". Shorten that to "#12".
  constexpr absl::string_view kInstance = " (instance ";
  for (size_t at = 0;
       (at = name.find(kInstance.data(), at)) != std::string::npos;) {
    name.replace(at, kInstance.size(), "#");
    name.erase(std::min(name.find(')', at), name.size()), 1);
  }
  if (DisplayWidth(name) <= width) return name;
  for (int max_depth = 3; max_depth > 1; --max_depth) {
    std::string shorter = CollapseBrackets(name, max_depth);
    if (DisplayWidth(shorter) <= width) return shorter;
  }
  // Keep the outermost template arguments, which are often the only difference
  // between two kernels, and the end of the name, which has the lambda number.
  return TruncateMiddle(CollapseBrackets(name, 1), width);
}

}  // namespace gpuprof::output
