// Renders HTML pages and encodes their tables, for `gpuprof report`, `diff` and
// `scaling`. A page is one self-contained file: the template page/page.html,
// with its style sheet, its script and its data inlined. The data is a JSON
// object, from which the script (page/main.js) draws the page.
#ifndef GPUPROF_LIB_OUTPUT_HTML_PAGE_H_
#define GPUPROF_LIB_OUTPUT_HTML_PAGE_H_

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "analysis/framework/table.h"
#include "output/text/json.h"

namespace gpuprof::output {

// Returns the HTML of a page. Adds the names of the `inputs` and the `warnings`
// to `data`, and finishes that object. The script draws a section for each
// member of `data` that it knows. The data is stored deflated and in base64, so
// no name from a trace can be interpreted as markup. Only a page that
// `is_served` may send requests, and only to its own server.
std::string RenderPage(const std::vector<std::string>& inputs,
                       const std::vector<std::string>& warnings,
                       json::Object& data, bool is_served = false);
absl::Status WritePage(absl::string_view page,
                       const std::filesystem::path& path);

// Escapes control characters and invalid UTF-8, and shortens very long text.
std::string PageText(absl::string_view bytes);

// Encodes a table for page/tables.js, with the same columns as in the terminal.
// Each cell is [value to sort by, text to show]. Here and below, a `max_rows`
// of zero selects all rows.
json::Encoded PageTable(const analysis::Table& table, size_t max_rows);
// Encodes a table for a chart: an array with one object per row, which has
// every column.
json::Encoded PageRows(const analysis::Table& table, size_t max_rows);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_HTML_PAGE_H_
