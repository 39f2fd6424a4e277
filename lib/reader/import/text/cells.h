// Parses lines of text tables, both as NVIDIA's tools print them and as
// spreadsheets save them again, with any separator and number locale.
#ifndef GPUPROF_LIB_READER_IMPORT_TEXT_CELLS_H_
#define GPUPROF_LIB_READER_IMPORT_TEXT_CELLS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuprof::reader {

using Cells = std::vector<std::string>;

// Returns the first of ';', tab, ',' and '|' that occurs in the line, in that
// order of preference. Otherwise returns ' ', which means any run of spaces.
char DetectSeparator(absl::string_view line);
// Splits a line of CSV, and removes quotes and surrounding whitespace from the
// cells.
Cells SplitCells(absl::string_view line, char separator);
// Whether the line has an unclosed quote: either it is truncated, or a cell
// continues on the next line.
bool HasOpenQuote(absl::string_view line);

// Whether the cell is empty or a placeholder such as "-", "N/A" or "[Not
// Supported]".
bool IsMissing(absl::string_view cell);

// A number with an optional unit, such as "1,024 MiB".
struct Quantity {
  // Returns nullopt if the cell does not start with a number, or its magnitude
  // exceeds 1e18. `is_integer` means that the tool prints no decimals in this
  // column, so "1.024" is read as 1024.
  static std::optional<Quantity> Parse(absl::string_view cell, bool is_integer);

  double number = 0;
  std::string unit;  // In lower case.
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_IMPORT_TEXT_CELLS_H_
