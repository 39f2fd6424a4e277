// Lays a tree out as the rows of a table, depth first.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_TREE_ROWS_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_TREE_ROWS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/framework/table.h"

namespace gpuprof::analysis {

inline std::vector<Column> TreeColumns(const std::vector<Column>& own) {
  return Join<Column>(
      {{{"id", Unit::kId}, {"parent", Unit::kId}, {"depth", Unit::kCount}},
       own});
}

// `children` has those of each node, and then the roots. The last of each list
// is shown first. cells_of(node) fills the columns that are the table's own.
template <typename CellsOf>
std::vector<Row> TreeRows(const std::vector<std::vector<uint32_t>>& children,
                          CellsOf cells_of) {
  struct Visit {
    uint32_t node;
    std::optional<size_t> parent_row;
    size_t depth;
  };
  std::vector<Visit> to_visit;
  for (const uint32_t root : children.back()) {
    to_visit.push_back({root, std::nullopt, 0});
  }
  std::vector<Row> rows;
  while (!to_visit.empty()) {
    const auto [node, parent_row, depth] = to_visit.back();
    to_visit.pop_back();
    for (const uint32_t child : children[node]) {
      to_visit.push_back({child, rows.size(), depth + 1});
    }
    rows.push_back(
        Join<Cell>({{Number(rows.size()), Number(parent_row), Number(depth)},
                    cells_of(node)}));
  }
  return rows;
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_TREE_ROWS_H_
