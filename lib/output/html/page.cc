#include "output/html/page.h"

#include <zlib.h>

#include <new>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "analysis/util/format_units.h"
#include "output/files/byte_file.h"
#include "output/files/embedded.h"
#include "output/table/visible_cells.h"
#include "output/text/escape.h"

namespace gpuprof::output {
namespace {

using analysis::Cell;
using analysis::Table;
using analysis::Unit;

constexpr size_t kMaxTextWidth = 1000;
constexpr size_t kShortNameWidth = 110;

std::string Deflated(absl::string_view text) {
  uLongf size = compressBound(text.size());
  std::string packed(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                reinterpret_cast<const Bytef*>(text.data()), text.size(),
                5) != Z_OK) {
    throw std::bad_alloc();
  }
  packed.resize(size);
  return packed;
}

std::string ValueOf(const Cell& cell) {
  const auto* text = std::get_if<std::string>(&cell);
  return text == nullptr ? json::Of(cell) : PageText(*text);
}

std::string ShownOf(const Cell& cell, Unit unit) {
  const std::string text = Printable(analysis::Readable(cell, unit));
  return json::Text(unit == Unit::kKernelName
                        ? FitSignature(text, kShortNameWidth)
                        : FitEnds(text, kShortNameWidth));
}

}  // namespace

std::string PageOf(const json::Object& data) {
  return absl::StrReplaceAll(
      embedded::kPage,
      {{"/* STYLE */", embedded::kStyle},
       {"/* SCRIPT */", embedded::kScript},
       {"/* DATA */", absl::Base64Escape(Deflated(data.str()))}});
}

absl::Status WritePage(absl::string_view page,
                       const std::filesystem::path& path) {
  ByteFile file(path);
  file.Write(page);
  return file.Close();
}

std::string PageText(absl::string_view bytes) {
  return json::Text(FitEnds(Printable(bytes), kMaxTextWidth));
}

json::Object PageHead(const std::vector<std::string>& paths,
                      const std::vector<std::string>& warnings) {
  // A page gets mailed, so it names no folders above the traces.
  const auto name_of = [](const std::string& path) {
    std::error_code ignored;
    const std::filesystem::path whole =
        std::filesystem::absolute(path, ignored).lexically_normal();
    return PageText((whole.has_filename() ? whole : whole.parent_path())
                        .filename()
                        .string());
  };
  return json::Object()
      .Add("inputs", json::Array(paths, name_of))
      .Add("warnings", json::Array(warnings, PageText));
}

std::string PageTable(const Table& table, size_t most_rows) {
  std::vector<size_t> columns;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (IsWorthShowing(table, i)) columns.push_back(i);
  }
  // A long name would push the figures out of sight.
  absl::c_stable_partition(
      columns, [&table](size_t i) { return i != table.NameColumn(); });
  const auto spell_column = [&](size_t i) {
    const analysis::Column& column = table.columns[i];
    return json::Object()
        .AddText("heading", column.heading)
        .Add("text", json::Of(column.unit <= Unit::kKernelName))
        .str();
  };
  const auto spell_row = [&](size_t row) {
    return json::Array(columns, [&](size_t i) {
      const Cell& cell = table.rows[row][i];
      return absl::StrCat("[", ValueOf(cell), ",",
                          ShownOf(cell, table.columns[i].unit), "]");
    });
  };
  return json::Object()
      .AddText("report", table.report)
      .Add("title", PageText(table.title))
      .Add("columns", json::Array(columns, spell_column))
      .Add("rows", json::Array(RowsToShow(table, most_rows), spell_row))
      .Add("allRows", table.rows.size())
      .Add("notes", json::Array(table.notes, PageText))
      .str();
}

std::string PageRows(const Table& table, size_t most_rows) {
  return json::Array(RowsToShow(table, most_rows), [&table](size_t row) {
    json::Object object;
    for (size_t i = 0; i < table.columns.size(); ++i) {
      object.Add(table.columns[i].key, ValueOf(table.rows[row][i]));
    }
    return object.str();
  });
}

}  // namespace gpuprof::output
