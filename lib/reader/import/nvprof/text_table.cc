// Parses a table that nvprof printed, as CSV or aligned with spaces: recognizes
// the header, splits rows into cells, and converts times and sizes to
// nanoseconds and bytes.
#include "reader/import/nvprof/text_table.h"

#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "reader/import/text/cells.h"
#include "reader/import/text/parse.h"

namespace gpuprof::reader::nvprof {
namespace {

// Returns the nanoseconds or bytes in one `unit`, or nullopt for an unknown
// unit. `kilo` is the number of bytes in a KB, 1000 or 1024.
std::optional<int64_t> UnitScale(absl::string_view unit, int64_t kilo = 1024) {
  int64_t scale = 1;
  for (const absl::string_view name : {"ns", "us", "ms", "s"}) {
    if (name == unit) return scale;
    scale *= 1000;
  }
  scale = 1;
  for (const absl::string_view name : {"B", "KB", "MB", "GB", "TB"}) {
    if (name == unit) return scale;
    scale *= kilo;
  }
  return std::nullopt;
}

// Splits `line` at runs of two or more spaces. Returns at most `max_cells`
// cells, the last of which takes the rest of the line.
std::vector<std::string> SplitAligned(absl::string_view line,
                                      size_t max_cells) {
  std::vector<std::string> cells;
  while (!(line = absl::StripAsciiWhitespace(line)).empty()) {
    const size_t size =
        cells.size() + 1 == max_cells ? line.size() : line.find("  ");
    line.remove_prefix(cells.emplace_back(line.substr(0, size)).size());
  }
  return cells;
}

}  // namespace

std::vector<std::string> TextTable::Split(absl::string_view line) const {
  if (is_csv()) {
    return HasOpenQuote(line) ? Cells() : SplitCells(line, separator_);
  }
  // Text that was copied from a web page has non-breaking spaces.
  return SplitAligned(absl::StrReplaceAll(line, {{"\xC2\xA0", " "}}), width_);
}

std::optional<TextTable> TextTable::FromHeader(absl::string_view line) {
  if (!absl::StrContains(absl::AsciiStrToLower(line), "duration")) {
    return std::nullopt;
  }
  for (const char separator : {',', ';', '\t', ' '}) {
    TextTable table;
    table.separator_ = separator;
    const std::vector<std::string> names = table.Split(line);
    table.width_ = names.size();
    for (size_t i = 0; i < names.size(); ++i) {
      table.columns_.emplace(absl::AsciiStrToLower(names[i]), i);
    }
    if (table.Has("Duration") &&
        (table.Has("Stream") || (table.Has("Start") && table.Has("Name")))) {
      return table;
    }
  }
  return std::nullopt;
}

TextTable::LineKind TextTable::ParseLine(absl::string_view line) {
  cells_ = Split(line);
  // In CSV, the row under the header holds the units.
  if (is_csv() && UnitScale(Text("Start"))) {
    units_ = cells_;
    return LineKind::kOther;
  }
  // The program's own output can appear between the rows.
  const absl::string_view start = cells_.empty() ? line : Text("Start");
  if (start.empty() || !absl::ascii_isdigit(start[0]) || cells_.size() == 1) {
    return LineKind::kOther;
  }
  // A migration between GPUs may list both in the Device cell, separated by a
  // comma and without quotes.
  if (is_csv() && cells_.size() == width_ + 1 && Has("Device") &&
      absl::StrContains(line, "Unified Memory Memcpy DtoD")) {
    const auto first =
        cells_.begin() + static_cast<ptrdiff_t>(columns_["device"]);
    first[0] += "," + first[1];
    cells_.erase(first + 1);
  }
  while (cells_.size() > width_ && cells_.back().empty()) cells_.pop_back();
  DetectKilobyte();
  return cells_.size() == width_ ? LineKind::kRow : LineKind::kMalformedRow;
}

std::optional<size_t> TextTable::FindColumn(absl::string_view column) const {
  const auto found = columns_.find(absl::AsciiStrToLower(column));
  return found == columns_.end() ? std::nullopt : std::optional(found->second);
}

absl::string_view TextTable::Text(absl::string_view column) const {
  const size_t index = FindColumn(column).value_or(SIZE_MAX);
  if (index >= cells_.size()) return "";
  const absl::string_view text = cells_[index];
  return text == "-" ? "" : text;
}

std::optional<int64_t> TextTable::Integer(absl::string_view column) const {
  return ParseInteger(Text(column));
}

std::pair<std::string, absl::string_view> TextTable::SplitUnit(
    absl::string_view column) const {
  const absl::string_view cell = Text(column);
  const size_t digits = cell.find_last_of("0123456789.") + 1;
  absl::string_view unit = cell.substr(digits);
  if (const size_t index = FindColumn(column).value_or(SIZE_MAX);
      unit.empty() && index < units_.size()) {
    unit = units_[index];
  }
  // Where semicolons separate the cells, the comma is the decimal separator.
  return {absl::StrReplaceAll(cell.substr(0, digits),
                              {{",", separator_ == ';' ? "." : ","}}),
          unit};
}

// A KB is 1000 bytes in early versions of nvprof, and 1024 in later ones. Sets
// `is_decimal_` if only 1000 makes size = throughput x duration hold in the
// current row, within 0.2%.
void TextTable::DetectKilobyte() {
  if (Text("Throughput").empty()) return;
  const auto fits = [this](int64_t kilo) {
    const auto value = [&](absl::string_view column) {
      const auto [number, unit] = SplitUnit(column);
      return static_cast<double>(
          ParseScaled(
              number,
              UnitScale(absl::StripSuffix(unit, "/s"), kilo).value_or(0))
              .value_or(0));
    };
    const double bytes = value("Size");
    return std::abs(value("Throughput") * value("Duration") / 1e9 - bytes) <
           bytes / 500;
  };
  is_decimal_ |= fits(1000) && !fits(1024);
}

std::optional<int64_t> TextTable::Quantity(absl::string_view column) {
  const auto [number, unit] = SplitUnit(column);
  if (number.empty()) return std::nullopt;
  lacks_units_ |=
      unit.empty() && is_csv() && (column == "Start" || column == "Duration");
  const std::optional<int64_t> scale =
      UnitScale(unit, is_decimal_ ? 1000 : 1024);
  if (!scale) return std::nullopt;
  const std::optional<int64_t> value = ParseScaled(number, *scale);
  return value >= 0 ? value : std::nullopt;
}

}  // namespace gpuprof::reader::nvprof
