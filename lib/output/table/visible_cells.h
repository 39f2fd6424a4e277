// Which rows and columns of a table people get.
#ifndef GPUPROF_LIB_OUTPUT_TABLE_VISIBLE_CELLS_H_
#define GPUPROF_LIB_OUTPUT_TABLE_VISIBLE_CELLS_H_

#include <cstddef>
#include <vector>

#include "analysis/framework/table.h"

namespace gpuprof::output {

// The `top` that matter most, or with zero all, in the table's order.
std::vector<size_t> RowsToShow(const analysis::Table& table, size_t top);
bool IsWorthShowing(const analysis::Table& table, size_t index);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_TABLE_VISIBLE_CELLS_H_
