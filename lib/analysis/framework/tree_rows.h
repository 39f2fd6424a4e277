// Flattens a tree into the rows of a table, in depth-first order.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_TREE_ROWS_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_TREE_ROWS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/framework/table.h"

namespace gpuprof::analysis {

// The last root of a call tree that is too large. Its time is also part of the
// time of other roots.
inline constexpr char kOtherCallPaths[] = "(other call paths)";

// Prepends "id", "parent" and "depth" to `columns`. A row's id is its index.
inline std::vector<Column> TreeColumns(const std::vector<Column>& columns) {
  return Join<Column>(
      {{{"id", Unit::kId}, {"parent", Unit::kId}, {"depth", Unit::kCount}},
       columns});
}

// Returns the rows for TreeColumns(). children[n] lists the children of node n,
// and one extra list at the end holds the roots. Each list is shown in reverse
// order, because the walk uses a stack. cells_of(node) returns the cells that
// follow "depth".
template <typename CellsOf>
std::vector<Row> TreeRows(const std::vector<std::vector<uint32_t>>& children,
                          CellsOf cells_of) {
  struct Pending {
    uint32_t node;
    std::optional<size_t> parent_row;
    size_t depth;
  };
  std::vector<Pending> stack;
  for (const uint32_t root : children.back()) {
    stack.push_back({root, std::nullopt, 0});
  }
  std::vector<Row> rows;
  while (!stack.empty()) {
    const auto [node, parent_row, depth] = stack.back();
    stack.pop_back();
    for (const uint32_t child : children[node]) {
      stack.push_back({child, rows.size(), depth + 1});
    }
    rows.push_back(
        Join<Cell>({{Number(rows.size()), Number(parent_row), Number(depth)},
                    cells_of(node)}));
  }
  return rows;
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_TREE_ROWS_H_
