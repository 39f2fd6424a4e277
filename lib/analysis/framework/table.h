// A report's result, before anyone has chosen how to print it.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_TABLE_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"
#include "analysis/util/wide_int.h"

namespace gpuprof::analysis {

// Not recorded or not defined, which is not the same as zero.
using Missing = std::monostate;
using Cell = std::variant<Missing, bool, WideInt, double, std::string>;
using Row = std::vector<Cell>;

enum class Unit {
  kText,
  kName,        // What the row is about. Shortened to fit, and filtered on.
  kKernelName,  // The same, for a C++ signature.
  kId,
  kCount,
  kNs,
  kBytes,
  kBytesPerSecond,
  kFlopsPerSecond,
  kWatts,
  kJoules,
  kCelsius,
  kMegahertz,
  kShare,  // From 0 to 1.
  kReal,
  kRounded,  // A real, of which people need one decimal.
  kFactor,
  kFlag,
};

struct Column {
  std::string key;  // In JSON and CSV.
  Unit unit = Unit::kText;
  // In the terminal, which leaves out a column without one.
  absl::string_view heading = {};
  bool hide_if_all_zero = false;
};

// Values over time, drawn as one line of blocks.
struct Chart {
  void Serialize(auto& archive) { archive(label, heights, caption); }

  std::string label;
  std::vector<Cell> heights;  // From 0 to 1, or missing.
  std::string caption;
};

struct Table {
  // Largest first, then by name.
  void SortBy(absl::string_view key);
  // Adds the column "share": each row's part of the sum of `key`.
  void PrependShareOf(absl::string_view key,
                      absl::string_view heading = "Time%");
  void KeepNamesWith(absl::string_view part);
  // An empty one hides the column in the terminal.
  void SetHeading(absl::string_view key, absl::string_view heading);

  [[nodiscard]] std::optional<size_t> Find(absl::string_view key) const;
  [[nodiscard]] std::optional<size_t> NameColumn() const;

  // A column that it does not have is missing in every row.
  [[nodiscard]] const Cell& CellIn(const Row& row, absl::string_view key) const;
  [[nodiscard]] std::optional<WideInt> IntegerIn(const Row& row,
                                                 absl::string_view key) const;
  // For a column that every row has, such as "depth".
  [[nodiscard]] size_t IndexIn(const Row& row, absl::string_view key) const {
    return static_cast<size_t>(IntegerIn(row, key).value());
  }
  // Empty if it is missing.
  [[nodiscard]] std::string TextIn(const Row& row, absl::string_view key) const;
  [[nodiscard]] WideInt SumOf(absl::string_view key) const;

  std::string report;
  std::string title;
  std::vector<Column> columns;
  std::vector<Row> rows;
  // For people, under the table.
  std::vector<std::string> notes;
  // Whether it tells nothing about this trace that other reports do not.
  bool redundant = false;
  // The rows are a tree in depth-first order, with the columns "depth" and
  // that of `first_by`, or else "total_ns".
  bool is_tree = false;
  // If people are not shown all rows, they get those that are largest in this
  // column.
  std::string first_by;
  // People get these instead of the rows.
  std::vector<Chart> charts;
  // For programs' users too.
  std::vector<std::string> warnings;
};

template <typename Integer>
Cell Number(Integer value) {
  return static_cast<WideInt>(value);
}

template <typename Integer>
Cell Number(std::optional<Integer> value) {
  return value ? Number(*value) : Missing();
}

template <typename Integer>
Cell NumberIf(bool known, Integer value) {
  return known ? Number(value) : Missing();
}

template <typename Part, typename Whole>
Cell Ratio(Part part, Whole whole) {
  return whole > 0
             ? Cell(static_cast<double>(part) / static_cast<double>(whole))
             : Missing();
}

inline Cell Real(std::optional<double> value) {
  return value ? Cell(*value) : Cell();
}

// To the nearest integer. Missing also where it is too large for one.
Cell Rounded(std::optional<double> value);

inline Cell TextIfAny(const std::string& text) {
  return text.empty() ? Cell() : Cell(text);
}

template <typename Item>
std::vector<Item> Join(std::initializer_list<std::vector<Item>> parts) {
  std::vector<Item> all;
  for (const std::vector<Item>& part : parts) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_TABLE_H_
