// Renders a self-contained HTML page by inserting the style sheet, the script
// and the compressed JSON data into the template page/page.html. Also encodes
// report tables as JSON for the page's script.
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

// Compresses to the zlib format, which browsers decode with
// DecompressionStream('deflate'). compress2 can fail only for lack of memory.
std::string Deflate(absl::string_view text) {
  uLongf size = compressBound(text.size());
  std::string compressed(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(compressed.data()), &size,
                reinterpret_cast<const Bytef*>(text.data()), text.size(),
                5) != Z_OK) {
    throw std::bad_alloc();
  }
  compressed.resize(size);
  return compressed;
}

Cell PageValue(const Cell& cell) {
  const auto* text = std::get_if<std::string>(&cell);
  return text == nullptr ? cell : PageText(*text);
}

// Returns the cell as the terminal would show it, with its unit.
std::string DisplayText(const Cell& cell, Unit unit) {
  const std::string text = Printable(analysis::Readable(cell, unit));
  return unit == Unit::kKernelName ? ShortenSignature(text, kShortNameWidth)
                                   : TruncateMiddle(text, kShortNameWidth);
}

// Returns only the last component of `path`. Pages get shared, so they must not
// reveal the folders that contain the traces.
std::string InputName(const std::string& path) {
  std::error_code ignored;
  auto full = std::filesystem::absolute(path, ignored).lexically_normal();
  if (!full.has_filename()) full = full.parent_path();
  return PageText(full.filename().string());
}

}  // namespace

std::string RenderPage(const std::vector<std::string>& inputs,
                       const std::vector<std::string>& warnings,
                       json::Object& data, bool is_served) {
  data.Add("inputs", json::Array(inputs, InputName))
      .Add("warnings", json::Array(warnings, PageText));
  return absl::StrReplaceAll(
      embedded::kPage,
      {{"img-src data:",
        is_served ? "img-src data:; connect-src 'self'" : "img-src data:"},
       {"/* STYLE */", embedded::kStyle},
       {"/* SCRIPT */", embedded::kScript},
       {"/* DATA */", absl::Base64Escape(Deflate(data.Finish().text))}});
}

absl::Status WritePage(absl::string_view page,
                       const std::filesystem::path& path) {
  ByteFile file(path);
  file.Write(page);
  return file.Close();
}

std::string PageText(absl::string_view bytes) {
  return TruncateMiddle(Printable(bytes), kMaxTextWidth);
}

json::Encoded PageTable(const Table& table, size_t max_rows) {
  std::vector<size_t> columns;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (IsColumnVisible(table, i)) columns.push_back(i);
  }
  // The name column goes last, or a long name would push the numbers out of
  // view.
  absl::c_stable_partition(
      columns, [&table](size_t i) { return i != table.NameColumn(); });
  const auto encode_column = [&](size_t i) {
    return json::Object()
        .Add("heading", table.columns[i].heading)
        .Add("isText", table.columns[i].unit <= Unit::kKernelName)
        .Finish();
  };
  const auto encode_row = [&](size_t row) {
    return json::Array(columns, [&](size_t i) -> std::array<Cell, 2> {
      const Cell& cell = table.rows[row][i];
      return {PageValue(cell), DisplayText(cell, table.columns[i].unit)};
    });
  };
  return json::Object()
      .Add("report", table.report)
      .Add("title", PageText(table.title))
      .Add("columns", json::Array(columns, encode_column))
      .Add("rows", json::Array(RowsToShow(table, max_rows), encode_row))
      .Add("totalRows", table.rows.size())
      .Add("notes", json::Array(table.notes, PageText))
      .Finish();
}

json::Encoded PageRows(const Table& table, size_t max_rows) {
  json::Object object;
  return json::Array(RowsToShow(table, max_rows), [&](size_t row) {
    for (size_t i = 0; i < table.columns.size(); ++i) {
      object.Add(table.columns[i].key, PageValue(table.rows[row][i]));
    }
    return object.Finish();
  });
}

}  // namespace gpuprof::output
