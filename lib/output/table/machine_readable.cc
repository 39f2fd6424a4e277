#include "output/table/machine_readable.h"

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "output/text/json.h"
#include "output/text/escape.h"

namespace gpuprof::output {
namespace {

using analysis::Cell;
using analysis::Table;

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

std::string CsvOf(const Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell)) {
    return CsvField(ValidUtf8(*text));
  }
  const std::string number = json::Of(cell);
  return number == "null" ? "" : number;
}

absl::string_view TypeOf(analysis::Unit unit) {
  using enum analysis::Unit;
  switch (unit) {
    case kText:
    case kName:
    case kKernelName:
      return "text";
    case kId:
    case kCount:
    case kNs:
    case kBytes:
      return "integer";
    case kFlag:
      return "boolean";
    default:
      return "real";
  }
}

}  // namespace

void WriteJson(absl::Span<const Table> tables, std::ostream& out) {
  out << '{';
  for (const Table& table : tables) {
    out << (&table == tables.data() ? "\n  " : ",\n  ")
        << json::Text(table.report) << ": [";
    for (const analysis::Row& row : table.rows) {
      out << (&row == table.rows.data() ? "\n    {" : ",\n    {");
      for (size_t i = 0; i < row.size(); ++i) {
        out << (i == 0 ? "" : ", ") << json::Text(table.columns[i].key) << ": "
            << json::Of(row[i]);
      }
      out << '}';
    }
    out << (table.rows.empty() ? "]" : "\n  ]");
  }
  out << "\n}\n";
}

void WriteColumns(absl::Span<const Table> tables, std::ostream& out) {
  out << '{';
  for (const Table& table : tables) {
    out << (&table == tables.data() ? "\n  " : ",\n  ")
        << json::Text(table.report) << ": [";
    for (size_t i = 0; i < table.columns.size(); ++i) {
      const auto cell = [i](const analysis::Row& row) {
        return json::Of(row[i]);
      };
      out << (i == 0 ? "\n    " : ",\n    ")
          << json::Object()
                 .AddText("name", table.columns[i].key)
                 .AddText("type", TypeOf(table.columns[i].unit))
                 .Add("values", json::Array(table.rows, cell))
                 .str();
    }
    out << "\n  ]";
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
        *line += CsvOf(cell);
      }) << '\n';
    }
  }
}

}  // namespace gpuprof::output
