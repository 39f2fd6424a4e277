// The cells of a table, as the tools print them and as spreadsheets save them.
#ifndef GPUPROF_LIB_READER_IMPORT_TEXT_CELLS_H_
#define GPUPROF_LIB_READER_IMPORT_TEXT_CELLS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuprof::reader {

using Cells = std::vector<std::string>;

// A space stands for any run of spaces.
char SeparatorOf(absl::string_view line);
// Without their quotes, and the space around them.
Cells SplitCells(absl::string_view line, char separator);
// Then the line was cut short, or a cell goes on in the next.
bool HasOpenQuote(absl::string_view line);

// Such as "-", "N/A" and "[Not Supported]".
bool IsMissing(absl::string_view cell);

struct Quantity {
  // `whole` says that the tool prints no decimals there.
  static std::optional<Quantity> In(absl::string_view cell, bool whole);

  double number = 0;
  std::string unit;  // In lower case.
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_IMPORT_TEXT_CELLS_H_
