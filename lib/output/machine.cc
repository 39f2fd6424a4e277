#include "output/machine.h"

#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "output/text.h"

namespace gpuprof::output {
namespace {

using analysis::Cell;
using analysis::Table;

std::string Spell(const Cell& cell, absl::string_view missing,
                  std::string (*quote)(absl::string_view)) {
  if (const auto* text = std::get_if<std::string>(&cell)) {
    return quote(ValidUtf8(*text));
  }
  if (const auto* flag = std::get_if<bool>(&cell)) {
    return *flag ? "true" : "false";
  }
  if (const auto* integer = std::get_if<int64_t>(&cell)) {
    return absl::StrCat(*integer);
  }
  const auto* real = std::get_if<double>(&cell);
  if (real == nullptr || !std::isfinite(*real)) return std::string(missing);
  std::array<char, 32> digits = {};  // The shortest that reads back the same.
  return {
      digits.data(),
      std::to_chars(digits.data(), digits.data() + digits.size(), *real).ptr};
}

std::string JsonString(absl::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    if (static_cast<unsigned char>(c) < 0x20) {
      absl::StrAppendFormat(&quoted, "\\u%04x", c);
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string CsvField(absl::string_view text) {
  // A spreadsheet would run text that begins so as a formula.
  const bool formula = !text.empty() && absl::StrContains("=+-@\t\r", text[0]);
  std::string field = absl::StrCat(
      formula ? "'" : "",
      absl::StrReplaceAll(text, {{"\"", "\"\""}, {{"\0", 1}, "\\x00"}}));
  // Some spreadsheets split at semicolons and tabs too.
  return field.find_first_of(",;\t\"\r\n#") == std::string::npos
             ? field
             : absl::StrCat("\"", field, "\"");
}

}  // namespace

void WriteJson(absl::Span<const Table> tables, std::ostream& out) {
  out << '{';
  for (const Table& table : tables) {
    out << (&table == tables.data() ? "\n  " : ",\n  ")
        << JsonString(table.report) << ": [";
    for (const analysis::Row& row : table.rows) {
      out << (&row == table.rows.data() ? "\n    {" : ",\n    {");
      for (size_t i = 0; i < row.size(); ++i) {
        out << (i == 0 ? "" : ", ") << JsonString(table.columns[i].key) << ": "
            << Spell(row[i], "null", JsonString);
      }
      out << '}';
    }
    out << (table.rows.empty() ? "]" : "\n  ]");
  }
  out << "\n}\n";
}

void WriteCsv(absl::Span<const Table> tables, std::ostream& out) {
  for (const Table& table : tables) {
    if (&table != tables.data()) out << '\n';
    if (tables.size() > 1) out << "# " << table.report << '\n';
    out << absl::StrJoin(table.columns, ",",
                         [](std::string* line, const analysis::Column& column) {
                           absl::StrAppend(line, column.key);
                         })
        << '\n';
    for (const analysis::Row& row : table.rows) {
      out << absl::StrJoin(row, ",", [](std::string* line, const Cell& cell) {
        *line += Spell(cell, "", CsvField);
      }) << '\n';
    }
  }
}

}  // namespace gpuprof::output
