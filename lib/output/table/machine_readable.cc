// Writes report tables as JSON, by row or by column, and as CSV that is safe to
// open in a spreadsheet.
#include "output/table/machine_readable.h"

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "output/text/escape.h"
#include "output/text/json.h"

namespace gpuprof::output {
namespace {

using analysis::Cell;
using analysis::Table;

std::string EscapeCsv(absl::string_view text) {
  // A spreadsheet would evaluate text that starts with one of these characters
  // as a formula (CSV injection). A leading apostrophe prevents that.
  const bool is_formula =
      !text.empty() && absl::StrContains("=+-@\t\r", text[0]);
  std::string field = absl::StrCat(
      is_formula ? "'" : "",
      absl::StrReplaceAll(text, {{"\"", "\"\""}, {{"\0", 1}, "\\x00"}}));
  // Some spreadsheets split at semicolons and tabs too.
  return field.find_first_of(",;\t\"\r\n#") == std::string::npos
             ? field
             : absl::StrCat("\"", field, "\"");
}

// Numbers and booleans have the same form as in JSON.
std::string CsvField(const Cell& cell, json::Writer& writer) {
  if (const auto* text = std::get_if<std::string>(&cell)) {
    return EscapeCsv(ValidUtf8(*text));
  }
  const std::string number = writer.Write(cell).Take().text;
  return number == "null" ? "" : number;
}

absl::string_view ColumnTypeName(analysis::Unit unit) {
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

// Writes an object with one array per table. For each table, there are
// count(table) elements, each on its own line. fill(table, i, object) adds the
// members of element i.
void WriteJsonTables(absl::Span<const Table> tables, std::ostream& out,
                     auto count, auto fill) {
  json::Object object;
  out << '{';
  for (const Table& table : tables) {
    out << (&table == tables.data() ? "\n  " : ",\n  ")
        << json::Writer().Write(table.report).Take().text << ": [";
    for (size_t i = 0; i < count(table); ++i) {
      fill(table, i, object);
      out << (i == 0 ? "\n    " : ",\n    ") << object.Finish().text;
    }
    out << (count(table) == 0 ? "]" : "\n  ]");
  }
  out << "\n}\n";
}

}  // namespace

void WriteJson(absl::Span<const Table> tables, std::ostream& out) {
  WriteJsonTables(
      tables, out, [](const Table& table) { return table.rows.size(); },
      [](const Table& table, size_t row, json::Object& object) {
        for (size_t i = 0; i < table.rows[row].size(); ++i) {
          object.Add(table.columns[i].key, table.rows[row][i]);
        }
      });
}

void WriteColumns(absl::Span<const Table> tables, std::ostream& out) {
  WriteJsonTables(
      tables, out, [](const Table& table) { return table.columns.size(); },
      [](const Table& table, size_t i, json::Object& object) {
        const auto cell = [i](const analysis::Row& row) { return row[i]; };
        object.Add("name", table.columns[i].key)
            .Add("type", ColumnTypeName(table.columns[i].unit))
            .Add("values", json::Array(table.rows, cell));
      });
}

void WriteCsv(absl::Span<const Table> tables, std::ostream& out) {
  json::Writer writer;
  for (const Table& table : tables) {
    if (&table != tables.data()) out << '\n';
    if (tables.size() > 1) out << "# " << table.report << '\n';
    out << absl::StrJoin(
               table.columns, ",",
               [&](std::string* line, const analysis::Column& column) {
                 *line += CsvField(column.key, writer);
               })
        << '\n';
    for (const analysis::Row& row : table.rows) {
      out << absl::StrJoin(row, ",", [&](std::string* line, const Cell& cell) {
        *line += CsvField(cell, writer);
      }) << '\n';
    }
  }
}

}  // namespace gpuprof::output
