// Sorting, filtering and cell lookup for Table, the format-independent result
// of a report.
#include "analysis/framework/table.h"

#include <cmath>
#include <tuple>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"

namespace gpuprof::analysis {
namespace {

template <typename Predicate>
std::optional<size_t> FindColumn(const std::vector<Column>& columns,
                                 Predicate matches) {
  const auto found = absl::c_find_if(columns, matches);
  if (found == columns.end()) return std::nullopt;
  return found - columns.begin();
}

}  // namespace

std::optional<size_t> Table::Find(absl::string_view key) const {
  return FindColumn(columns,
                    [key](const Column& column) { return column.key == key; });
}

std::optional<size_t> Table::NameColumn() const {
  return FindColumn(columns, [](const Column& column) {
    return column.unit == Unit::kName || column.unit == Unit::kKernelName;
  });
}

void Table::SortBy(absl::string_view key) {
  const size_t column = Find(key).value();
  const size_t name = NameColumn().value_or(column);
  // The whole row breaks ties, so that the order is deterministic.
  absl::c_sort(rows, [&](const Row& a, const Row& b) {
    return std::tie(b[column], a[name], a) < std::tie(a[column], b[name], b);
  });
}

void Table::PrependShareOf(absl::string_view key, absl::string_view heading) {
  const size_t column = Find(key).value();
  const auto value = [column](const Row& row) {
    return static_cast<double>(std::get<WideInt>(row[column]));
  };
  double sum = 0;
  for (const Row& row : rows) sum += value(row);
  for (Row& row : rows) {
    row.insert(row.begin(), sum > 0 ? Cell(value(row) / sum) : Missing());
  }
  columns.insert(columns.begin(),
                 {"share", Unit::kShare, std::string(heading)});
}

void Table::FilterByName(absl::string_view text) {
  const std::optional<size_t> name = NameColumn();
  if (!name || text.empty()) return;
  std::erase_if(rows, [&](const Row& row) {
    return !absl::StrContains(std::get<std::string>(row[*name]), text);
  });
  is_tree = false;  // Without their parents, indented rows would mislead.
}

void Table::SetHeading(absl::string_view key, absl::string_view heading) {
  columns[Find(key).value()].heading = std::string(heading);
}

const Cell& Table::CellIn(const Row& row, absl::string_view key) const {
  static const Cell kMissing;
  const std::optional<size_t> column = Find(key);
  return column ? row[*column] : kMissing;
}

std::optional<WideInt> Table::IntegerIn(const Row& row,
                                        absl::string_view key) const {
  const auto* integer = std::get_if<WideInt>(&CellIn(row, key));
  return integer == nullptr ? std::nullopt : std::optional(*integer);
}

std::string Table::TextIn(const Row& row, absl::string_view key) const {
  const auto* text = std::get_if<std::string>(&CellIn(row, key));
  return text == nullptr ? "" : *text;
}

WideInt Table::SumOf(absl::string_view key) const {
  WideInt sum = 0;
  for (const Row& row : rows) sum += IntegerIn(row, key).value_or(0);
  return sum;
}

Cell Rounded(std::optional<double> value) {
  return value && std::abs(*value) < 0x1p127 ? Number(std::round(*value))
                                             : Cell();
}

}  // namespace gpuprof::analysis
