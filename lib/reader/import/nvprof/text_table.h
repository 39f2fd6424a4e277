// Splits the lines of a table that nvprof printed into cells, and parses the
// cells. The table is either CSV or aligned with spaces.
#ifndef GPUPROF_LIB_READER_IMPORT_NVPROF_TEXT_TABLE_H_
#define GPUPROF_LIB_READER_IMPORT_NVPROF_TEXT_TABLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace gpuprof::reader::nvprof {

// Holds a table's header and its current row. Column names are
// case-insensitive.
class TextTable {
 public:
  // Returns nullopt unless `line` is the header of a trace.
  static std::optional<TextTable> FromHeader(absl::string_view line);

  // kOther is the row of units or the program's own output. A malformed row has
  // the wrong number of cells.
  enum class LineKind : uint8_t { kRow, kMalformedRow, kOther };
  // Makes `line` the current row, and classifies it.
  LineKind ParseLine(absl::string_view line);

  [[nodiscard]] bool is_csv() const { return separator_ != ' '; }
  [[nodiscard]] bool Has(absl::string_view column) const {
    return FindColumn(column).has_value();
  }
  // Whether any time so far had no unit, either in its cell or in the row of
  // units.
  [[nodiscard]] bool lacks_units() const { return lacks_units_; }

  // These read a cell of the current row. They return "" or nullopt for a
  // missing column and for "-".
  [[nodiscard]] absl::string_view Text(absl::string_view column) const;
  [[nodiscard]] std::optional<int64_t> Integer(absl::string_view column) const;
  // Returns a time in nanoseconds or a size in bytes, or nullopt if the cell is
  // not a non-negative number with a known unit.
  std::optional<int64_t> Quantity(absl::string_view column);

 private:
  [[nodiscard]] std::vector<std::string> Split(absl::string_view line) const;

  [[nodiscard]] std::optional<size_t> FindColumn(
      absl::string_view column) const;
  // Splits a cell into its number and its unit, which may come from the row of
  // units.
  [[nodiscard]] std::pair<std::string, absl::string_view> SplitUnit(
      absl::string_view column) const;
  void DetectKilobyte();

  char separator_ = ' ';     // A space for an aligned table.
  size_t width_ = SIZE_MAX;  // The number of columns in the header.
  absl::flat_hash_map<std::string, size_t> columns_;  // In lower case.
  std::vector<std::string> units_;
  std::vector<std::string> cells_;
  bool lacks_units_ = false;
  bool is_decimal_ = false;  // Whether a KB is 1000 bytes and not 1024.
};

}  // namespace gpuprof::reader::nvprof

#endif  // GPUPROF_LIB_READER_IMPORT_NVPROF_TEXT_TABLE_H_
