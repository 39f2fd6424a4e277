// Splits a line of CSV or of a space-aligned table into cells, and parses
// numbers that may have a unit, thousands separators or a decimal comma.
#include "reader/import/text/cells.h"

#include <cmath>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace gpuprof::reader {
namespace {

std::string Trim(absl::string_view cell) {
  // Treats the no-break spaces U+00A0 and U+202F as ordinary spaces.
  return std::string(absl::StripAsciiWhitespace(
      absl::StrReplaceAll(cell, {{"\xC2\xA0", " "}, {"\xE2\x80\xAF", " "}})));
}

// Removes thousands separators, and makes the decimal separator a point.
// `is_integer` is as for Quantity::Parse.
std::string Normalize(absl::string_view digits, bool is_integer) {
  std::string text = absl::StrReplaceAll(digits, {{" ", ""}, {"'", ""}});
  const size_t last = text.find_last_of(".,");
  if (last == std::string::npos) return text;
  const bool only_one_kind =
      text.find(text[last] == '.' ? ',' : '.') == std::string::npos;
  // The last '.' or ',' is the decimal separator unless it looks like a
  // thousands separator, as in "1,234,567" or an integer's "1,234".
  const bool is_grouping = only_one_kind && text.size() - last == 4 &&
                           text[0] != '0' &&
                           (is_integer || text.find(text[last]) != last);
  if (!is_grouping) text[last] = '/';  // A placeholder for the point.
  return absl::StrReplaceAll(text, {{".", ""}, {",", ""}, {"/", "."}});
}

}  // namespace

char DetectSeparator(absl::string_view line) {
  for (const char separator : {';', '\t', ',', '|'}) {
    if (absl::StrContains(line, separator)) return separator;
  }
  return ' ';
}

Cells SplitCells(absl::string_view line, char separator) {
  Cells cells = {""};
  bool quoted = false;
  char last = 0;
  for (const char c : line) {
    const bool after_quote = std::exchange(last, c) == '"';
    if (c == '"') {
      // In a quoted cell, two quotes stand for one literal quote.
      if (after_quote && !quoted) cells.back() += c;
      quoted = !quoted;
    } else if (c == separator && !quoted && separator != ' ') {
      cells.emplace_back();
    } else {
      cells.back() += c;
    }
  }
  for (std::string& cell : cells) cell = Trim(cell);
  if (separator != ' ') return cells;
  return absl::StrSplit(cells[0], ' ', absl::SkipEmpty());
}

bool HasOpenQuote(absl::string_view line) {
  return absl::c_count(line, '"') % 2 != 0;
}

bool IsMissing(absl::string_view cell) {
  return cell.empty() || cell == "-" || cell.front() == '[' ||
         absl::EndsWithIgnoreCase(cell, "N/A") ||
         absl::EqualsIgnoreCase(cell, "NA") ||
         absl::EqualsIgnoreCase(cell, "Not Supported");
}

std::optional<Quantity> Quantity::Parse(absl::string_view cell,
                                        bool is_integer) {
  size_t end =
      std::min(cell.find_first_not_of("0123456789.,' -+"), cell.size());
  std::string text = Normalize(cell.substr(0, end), is_integer);
  // Spreadsheets save large numbers in scientific notation, such as "1,23E+09".
  if (absl::StartsWithIgnoreCase(cell.substr(end), "e+")) {
    text =
        Normalize(cell.substr(0, end), false) + std::string(cell.substr(end));
    end = cell.size();
  }
  Quantity quantity = {.unit = absl::AsciiStrToLower(cell.substr(end))};
  constexpr double kMaxValue = 1e18;
  if (!absl::SimpleAtod(text, &quantity.number) ||
      std::abs(quantity.number) > kMaxValue) {
    return std::nullopt;
  }
  return quantity;
}

}  // namespace gpuprof::reader
