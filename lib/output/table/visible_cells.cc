// Chooses what the terminal and the HTML report show of a report table: the top
// rows, with their ancestors if the table is a tree, and the columns that are
// not empty.
#include "output/table/visible_cells.h"

#include <algorithm>
#include <numeric>

#include "absl/algorithm/container.h"

namespace gpuprof::output {

using analysis::Row;
using analysis::Table;

std::vector<size_t> RowsToShow(const Table& table, size_t max_rows) {
  std::vector<size_t> rows(table.rows.size());
  std::iota(rows.begin(), rows.end(), 0);
  if (max_rows == 0 || rows.size() <= max_rows) return rows;
  if (table.is_tree) {
    // weight(node) = max(its own value, the weights of its children). A parent
    // thus weighs at least as much as its children, and precedes them in the
    // table, so the parent of each selected node is selected too.
    const auto key = table.top_rows_by.empty() ? "total_ns" : table.top_rows_by;
    std::vector<analysis::WideInt> weights(rows.size());
    for (size_t row = rows.size(); row-- > 0;) {
      weights[row] =
          std::max(weights[row], table.IntegerIn(table.rows[row], key).value());
      if (table.IndexIn(table.rows[row], "depth") == 0) continue;
      analysis::WideInt& parent =
          weights[table.IndexIn(table.rows[row], "parent")];
      parent = std::max(parent, weights[row]);
    }
    absl::c_stable_sort(
        rows, [&](size_t a, size_t b) { return weights[a] > weights[b]; });
  } else if (const auto column = table.Find(table.top_rows_by)) {
    absl::c_stable_sort(rows, [&](size_t a, size_t b) {
      return table.rows[b][*column] < table.rows[a][*column];
    });
  }
  rows.resize(max_rows);
  absl::c_sort(rows);
  return rows;
}

bool IsColumnVisible(const Table& table, size_t index) {
  const analysis::Column& column = table.columns[index];
  return !column.heading.empty() &&
         absl::c_any_of(table.rows, [&](const Row& row) {
           return !std::holds_alternative<analysis::Missing>(row[index]) &&
                  !(column.hide_if_all_zero &&
                    row[index] == analysis::Number(0));
         });
}

}  // namespace gpuprof::output
