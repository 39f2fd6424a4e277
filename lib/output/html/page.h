// What all pages share: the frame around their data, and their tables.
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

// The script draws a section for each member of `data` that it knows. The data
// is deflated and in base 64, so no name can become markup.
std::string PageOf(const json::Object& data);
absl::Status WritePage(absl::string_view page,
                       const std::filesystem::path& path);

// Printable, and cut if it is very long.
std::string PageText(absl::string_view bytes);
// The members "inputs" and "warnings".
json::Object PageHead(const std::vector<std::string>& paths,
                      const std::vector<std::string>& warnings);
// With the columns that people get. Each cell is a value to sort by, and a
// text.
std::string PageTable(const analysis::Table& table, size_t most_rows);
// Rows as objects, with every column.
std::string PageRows(const analysis::Table& table, size_t most_rows);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_HTML_PAGE_H_
