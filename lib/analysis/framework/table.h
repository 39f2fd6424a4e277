// Table, the result of a report, and helpers that make its cells. A table is
// independent of the output format: the terminal, CSV, JSON and the HTML page
// are all rendered from it.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_TABLE_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_TABLE_H_

#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"
#include "analysis/util/wide_int.h"

namespace gpuprof::analysis {

// A value that was not recorded or is not defined, which differs from zero.
using Missing = std::monostate;
// A default-constructed cell is Missing. Integers go through Number().
using Cell = std::variant<Missing, bool, WideInt, double, std::string>;
// One cell for each column of the table.
using Row = std::vector<Cell>;

// What a column's values mean, which decides how they are formatted. The three
// text units must stay first, because the HTML output recognizes text by `unit
// <= kKernelName`.
enum class Unit {
  kText,
  kName,        // The row's subject. It is shortened to fit, and filtered on.
  kKernelName,  // Like kName, for a C++ signature.
  kId,          // An integer without thousands separators.
  kCount,       // An integer with thousands separators.
  kNs,
  kBytes,
  kBytesPerSecond,
  kFlopsPerSecond,
  kWatts,
  kJoules,
  kCelsius,
  kMegahertz,
  kShare,  // A fraction from 0 to 1, displayed as a percentage.
  kReal,
  kRounded,   // A real number, displayed with one decimal.
  kFactor,    // A ratio, displayed as in "1.50x".
  kFlag,      // A bool, displayed as "yes" or "no".
  kPrefixed,  // A real number, displayed with an SI prefix, as in "1.50 G".
};

// Describes one column, as in {"total_ns", Unit::kNs, "Total"}.
struct Column {
  std::string key;  // The name in JSON and CSV.
  Unit unit = Unit::kText;
  // The title in the terminal, which omits a column without one.
  std::string heading = {};
  // Whether the terminal omits the column if each value is zero or missing.
  bool hide_if_all_zero = false;
};

// Values over time, which the terminal draws as a sparkline.
struct Chart {
  void Serialize(auto& archive) { archive(label, heights, caption); }

  std::string label;          // Printed before the line.
  std::vector<Cell> heights;  // From 0 to 1, or missing.
  std::string caption;        // Printed after the line.
};

// Methods identify a column by its Column::key. SortBy, PrependShareOf and
// SetHeading require that column to exist.
struct Table {
  // Sorts the rows by column `key`, largest first, and then by name.
  void SortBy(absl::string_view key);
  // Inserts a first column "share": each row's value in the integer column
  // `key`, divided by that column's sum.
  void PrependShareOf(absl::string_view key,
                      absl::string_view heading = "Time%");
  // Keeps only the rows whose name contains `text`. Does nothing if the table
  // has no name column.
  void FilterByName(absl::string_view text);
  // Changes a column's heading. An empty heading hides it in the terminal.
  void SetHeading(absl::string_view key, absl::string_view heading);

  // Returns the index of the column `key`.
  [[nodiscard]] std::optional<size_t> Find(absl::string_view key) const;
  // Returns the index of the first column whose unit is kName or kKernelName.
  [[nodiscard]] std::optional<size_t> NameColumn() const;

  // Returns the row's cell in column `key`, or a missing cell if the table has
  // no such column.
  [[nodiscard]] const Cell& CellIn(const Row& row, absl::string_view key) const;
  // Returns nullopt unless the cell holds an integer.
  [[nodiscard]] std::optional<WideInt> IntegerIn(const Row& row,
                                                 absl::string_view key) const;
  // For an integer column that is never missing, such as "depth".
  [[nodiscard]] size_t IndexIn(const Row& row, absl::string_view key) const {
    return static_cast<size_t>(IntegerIn(row, key).value());
  }
  // Returns an empty string unless the cell holds text.
  [[nodiscard]] std::string TextIn(const Row& row, absl::string_view key) const;
  // Returns the sum of the integers in column `key`.
  [[nodiscard]] WideInt SumOf(absl::string_view key) const;

  std::string report;  // The report's name. AddReports fills it in.
  std::string title;
  std::vector<Column> columns;
  std::vector<Row> rows;
  // Sentences printed below the table. CSV and JSON omit them.
  std::vector<std::string> notes;
  // Whether, for this trace, the table adds nothing to the other reports. It is
  // then shown only if the user asks for it by name.
  bool is_redundant = false;
  // Whether the rows are a tree in depth-first order; see tree_rows.h.
  bool is_tree = false;
  // The key of the column whose largest values decide which rows are shown when
  // --top limits them. If it is empty, a tree uses "total_ns", and any other
  // table shows its first rows.
  std::string top_rows_by;
  // If there are any charts, the terminal shows them instead of the rows.
  std::vector<Chart> charts;
  // Printed on standard error, whatever the output format.
  std::vector<std::string> warnings;
};

// Makes an integer cell.
template <typename Integer>
Cell Number(Integer value) {
  return static_cast<WideInt>(value);
}

// Makes an integer cell, or a missing cell for nullopt.
template <typename Integer>
Cell Number(std::optional<Integer> value) {
  return value ? Number(*value) : Missing();
}

// Makes an integer cell, or a missing cell unless `known`.
template <typename Integer>
Cell NumberIf(bool known, Integer value) {
  return known ? Number(value) : Missing();
}

// Makes a cell with part / whole, or a missing cell unless whole > 0.
template <typename Part, typename Whole>
Cell Ratio(Part part, Whole whole) {
  return whole > 0
             ? Cell(static_cast<double>(part) / static_cast<double>(whole))
             : Missing();
}

// Makes a floating-point cell, or a missing cell for nullopt.
inline Cell Real(std::optional<double> value) {
  return value ? Cell(*value) : Cell();
}

// Makes a cell with the nearest integer. The cell is missing for nullopt, NaN,
// or a value that does not fit a WideInt.
Cell Rounded(std::optional<double> value);

// Makes a text cell, or a missing cell for an empty string.
inline Cell TextIfAny(const std::string& text) {
  return text.empty() ? Cell() : Cell(text);
}

// Concatenates vectors, such as groups of columns or of cells.
template <typename Item>
std::vector<Item> Join(std::initializer_list<std::vector<Item>> parts) {
  size_t size = 0;
  for (const std::vector<Item>& part : parts) size += part.size();
  std::vector<Item> all;
  all.reserve(size);
  for (const std::vector<Item>& part : parts) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_TABLE_H_
