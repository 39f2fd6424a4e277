// Selects the rows and columns of a report table that the terminal and the HTML
// page show. JSON and CSV always have all of them.
#ifndef GPUPROF_LIB_OUTPUT_TABLE_VISIBLE_CELLS_H_
#define GPUPROF_LIB_OUTPUT_TABLE_VISIBLE_CELLS_H_

#include <cstddef>
#include <vector>

#include "analysis/framework/table.h"

namespace gpuprof::output {

// Returns the indexes of at most `max_rows` rows, in table order. These are the
// rows with the largest values in the column Table::top_rows_by, or the first
// rows if there is no such column. For a tree, they are the most expensive
// nodes. A `max_rows` of zero selects all rows.
std::vector<size_t> RowsToShow(const analysis::Table& table, size_t max_rows);
// Returns whether column `index` has a heading and at least one value. Zeros do
// not count as values if the column has hide_if_all_zero set.
bool IsColumnVisible(const analysis::Table& table, size_t index);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_TABLE_VISIBLE_CELLS_H_
