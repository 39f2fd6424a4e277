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

struct Character {
  char32_t code = 0;
  size_t bytes = 1;
  bool valid = false;
};

Character FirstCharacter(absl::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1, true};
  const size_t bytes = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < bytes) return {};
  char32_t code = lead & (0x7F >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xC0) != 0x80) return {};
    code = code << 6 | (next & 0x3F);
  }
  constexpr char32_t kMin[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kMin[bytes] || code > 0x10FFFF || surrogate) return {};
  return {code, bytes, true};
}

// Besides C0 and C1, those that break lines or reverse the direction of text.
bool IsControl(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) ||
         (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string Escape(absl::string_view bytes, bool controls_too) {
  std::string text;
  while (!bytes.empty()) {
    const Character next = FirstCharacter(bytes);
    const bool plain = next.valid && !(controls_too && IsControl(next.code));
    for (const char byte : bytes.substr(0, next.bytes)) {
      if (plain) {
        text += byte;
      } else {
        absl::StrAppendFormat(&text, "\\x%02x", static_cast<uint8_t>(byte));
      }
    }
    bytes.remove_prefix(next.bytes);
  }
  return text;
}

size_t WidthOf(char32_t code) {
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (code < 0x80 || kUtf8 == nullptr) return 1;
  locale_t before = uselocale(kUtf8);
  const int width = wcwidth(static_cast<wchar_t>(code));
  uselocale(before);
  return width < 0 ? 1 : width;
}

absl::string_view WithoutParameters(absl::string_view signature) {
  if (!absl::EndsWith(signature, ")")) return signature;
  int depth = 0;
  for (size_t i = signature.size(); i-- > 1;) {
    if (signature[i] == ')') ++depth;
    if (signature[i] == '(' && --depth == 0) return signature.substr(0, i);
  }
  return signature;
}

// Puts "..." for what lies inside more than `levels` brackets.
std::string WithLevels(absl::string_view name, int levels) {
  std::string text;
  int depth = 0;
  for (const char c : name) {
    if (c == '>' || c == ')') depth = std::max(depth - 1, 0);
    if (depth <= levels) text += c;
    if ((c == '<' || c == '(') && depth++ == levels) text += "...";
  }
  // Some demanglers put a cast before each number.
  return absl::StrReplaceAll(
      text, {{"<(...)", "<"}, {", (...)", ", "}, {"(...)", "()"}});
}

}  // namespace

std::string ValidUtf8(absl::string_view bytes) { return Escape(bytes, false); }

std::string Printable(absl::string_view bytes) { return Escape(bytes, true); }

size_t WidthOf(absl::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const Character next = FirstCharacter(text);
    width += WidthOf(next.code);
    text.remove_prefix(next.bytes);
  }
  return width;
}

std::string Fit(absl::string_view text, size_t width) {
  if (WidthOf(text) <= width) return std::string(text);
  constexpr absl::string_view kCut = "...";
  size_t end = 0;
  for (size_t used = kCut.size();;) {
    const Character next = FirstCharacter(text.substr(end));
    used += WidthOf(next.code);
    if (used > width) break;
    end += next.bytes;
  }
  return absl::StrFormat("%s%s", text.substr(0, end), kCut);
}

std::string FitEnds(absl::string_view text, size_t width) {
  size_t left = WidthOf(text);
  if (left <= width) return std::string(text);
  absl::string_view tail = text;
  while (left > width / 3) {
    const Character next = FirstCharacter(tail);
    left -= WidthOf(next.code);
    tail.remove_prefix(next.bytes);
  }
  return Fit(text, width - left).append(tail.data(), tail.size());
}

std::string FitSignature(absl::string_view signature, size_t width) {
  if (WidthOf(signature) <= width) return std::string(signature);
  std::string name = absl::StrReplaceAll(
      WithoutParameters(absl::StripPrefix(signature, "void ")),
      {{"(anonymous namespace)::", ""}});
  // Nsight Systems numbers lambdas so.
  constexpr absl::string_view kInstance = " (instance ";
  for (size_t at = 0;
       (at = name.find(kInstance.data(), at)) != std::string::npos;) {
    name.replace(at, kInstance.size(), "#");
    name.erase(std::min(name.find(')', at), name.size()), 1);
  }
  if (WidthOf(name) <= width) return name;
  for (int levels = 3; levels > 1; --levels) {
    std::string shorter = WithLevels(name, levels);
    if (WidthOf(shorter) <= width) return shorter;
  }
  // Template arguments are often all that tells two kernels apart, and a
  // lambda's number comes last.
  return FitEnds(WithLevels(name, 1), width);
}

}  // namespace gpuprof::output
