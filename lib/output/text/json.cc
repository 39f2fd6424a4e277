#include "output/text/json.h"

#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/str_format.h"
#include "output/text/escape.h"

namespace gpuprof::output::json {

std::string Text(absl::string_view bytes) {
  std::string quoted = "\"";
  for (const char c : ValidUtf8(bytes)) {
    if (c == '"' || c == '\\') quoted += '\\';
    if (static_cast<unsigned char>(c) < 0x20) {
      absl::StrAppendFormat(&quoted, "\\u%04x", c);
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string Of(const analysis::Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell)) return Text(*text);
  if (const auto* flag = std::get_if<bool>(&cell)) {
    return *flag ? "true" : "false";
  }
  if (const auto* integer = std::get_if<analysis::WideInt>(&cell)) {
    return analysis::DecimalText(*integer);
  }
  const auto* real = std::get_if<double>(&cell);
  if (real == nullptr || !std::isfinite(*real)) return "null";
  std::array<char, 32> digits = {};  // The shortest that reads back the same.
  return {
      digits.data(),
      std::to_chars(digits.data(), digits.data() + digits.size(), *real).ptr};
}

}  // namespace gpuprof::output::json
