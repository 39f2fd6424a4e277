// Prepares the HTML report's heat map of ranks by steps (iterations of the main
// loop): chooses the scopes that the map offers, and encodes their times as
// JSON for page/step_map.js. A cell of the map covers one rank and step or, in
// a large job, a block of them.
#include "output/html/step_map.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "analysis/names/pytorch_names.h"
#include "common/format/pytorch_operators.h"
#include "output/html/page.h"

namespace gpuprof::output {
namespace {

using analysis::StepGrid;

// With these limits a cell is at least about four pixels high and wide.
constexpr size_t kMaxStepMapRows = 128;
constexpr size_t kMaxStepMapColumns = 200;
constexpr size_t kMaxStepMapScopes = 20;

// Chooses the scopes to offer from `table`, the report "scopes-ranks". Picks
// alternately the scope with the most extra work (max - mean over the ranks,
// without waiting), by which the table is sorted, and the longest scope. Extra
// work alone would miss a scope that is slow on a different rank in each step,
// because its totals are balanced. PyTorch's operators and Python's functions
// come after all other scopes.
std::vector<StepGrid::Scope> ChooseScopes(const analysis::Table& table) {
  using RowPointer = const analysis::Row*;
  std::vector<RowPointer> by_extra;
  by_extra.reserve(table.rows.size());
  for (const analysis::Row& row : table.rows) by_extra.push_back(&row);
  std::vector<RowPointer> by_time = by_extra;
  const size_t time = table.Find("max_ns").value();
  absl::c_stable_sort(by_time, [time](RowPointer a, RowPointer b) {
    return (*b)[time] < (*a)[time];
  });
  const auto is_named_by_user = [&](RowPointer row) {
    const std::string domain = table.TextIn(*row, "domain");
    return domain != format::kOperatorDomain &&
           domain != analysis::kPythonDomain;
  };
  absl::c_stable_partition(by_extra, is_named_by_user);
  absl::c_stable_partition(by_time, is_named_by_user);

  std::vector<RowPointer> chosen;
  std::vector<StepGrid::Scope> scopes;
  for (size_t i = 0;
       i < 2 * table.rows.size() && scopes.size() < kMaxStepMapScopes; ++i) {
    const RowPointer row = (i % 2 == 0 ? by_extra : by_time)[i / 2];
    if (absl::c_linear_search(chosen, row)) continue;
    chosen.push_back(row);
    scopes.push_back(
        {table.TextIn(*row, "domain"), table.TextIn(*row, "name")});
  }
  return scopes;
}

// Rounds to five significant digits, which is more than the page shows, and
// compresses better than all digits.
int64_t RoundedTime(double ns) {
  double unit = 1;
  while (ns >= 100'000 * unit) unit *= 10;
  return static_cast<int64_t>(std::min(std::round(ns / unit) * unit, 0x1p62));
}

// Whether the page offers this measure (StepGrid::Measure) of a scope. A
// measure is omitted if all its times are zero. kTotal is also omitted if it
// equals kWork, as it does for a scope that never waits. Scope 0 is the whole
// step, whose kTotal is always shown.
bool IsWorthShowing(const StepGrid& grid, size_t scope, size_t measure) {
  const auto& cells = grid.cells[scope];
  if (measure == StepGrid::kTotal && scope == 0) return true;
  const auto is_same = [](const StepGrid::Cell& a, const StepGrid::Cell& b) {
    return a.sum_ns == b.sum_ns;
  };
  if (measure == StepGrid::kTotal &&
      absl::c_equal(cells[measure], cells[StepGrid::kWork], is_same)) {
    return false;
  }
  return absl::c_any_of(cells[measure], [](const StepGrid::Cell& cell) {
    return cell.max_ns > 0;
  });
}

// Encodes one measure of a scope as arrays with an entry for each cell: the
// maximum time, the mean time, and the rank and the step that had the maximum.
// An unknown time is -1. The last three arrays are written only if cells cover
// several ranks or steps.
json::Encoded EncodeMeasure(const StepGrid& grid, size_t scope,
                            size_t measure) {
  using GridCell = StepGrid::Cell;
  constexpr absl::string_view kMeasureNames[] = {"work", "gpu", "total"};
  const StepGrid::Cells& cells = grid.cells[scope][measure];
  const auto max = [](const GridCell& cell) {
    return cell.count == 0 ? -1 : RoundedTime(static_cast<double>(cell.max_ns));
  };
  const auto mean = [](const GridCell& cell) {
    const auto count = static_cast<double>(cell.count);
    return cell.count == 0 ? -1 : RoundedTime(cell.sum_ns / count);
  };
  json::Object object;
  object.Add("measure", kMeasureNames[measure])
      .Add("max", json::Array(cells, max));
  if (absl::c_any_of(cells, [](const auto& cell) { return cell.count > 1; })) {
    object.Add("mean", json::Array(cells, mean));
  }
  if (grid.layout.ranks.block_size > 1) {
    object.Add("maxRank", json::Array(cells, std::mem_fn(&GridCell::max_rank)));
  }
  if (grid.layout.steps.block_size > 1) {
    object.Add("maxStep", json::Array(cells, std::mem_fn(&GridCell::max_step)));
  }
  return object.Finish();
}

json::Encoded EncodeGridAxis(const analysis::GridAxis& axis) {
  return json::Object()
      .Add("blocks", axis.blocks)
      .Add("blockSize", axis.block_size)
      .Finish();
}

}  // namespace

analysis::GridLayout StepMapLayout(const analysis::StepIndex& index) {
  return index.Layout(kMaxStepMapRows, kMaxStepMapColumns);
}

absl::StatusOr<StepGrid> ReadStepMap(const reader::JobRequest& job,
                                     const analysis::Filter& filter,
                                     analysis::GridLayout layout,
                                     const analysis::Table& scopes) {
  return StepGrid::Read(job, filter, std::move(layout), ChooseScopes(scopes));
}

json::Encoded EncodeStepMap(const StepGrid& grid, size_t total_scopes,
                            size_t max_cells) {
  std::vector<json::Encoded> scopes;
  size_t cells = 0;
  size_t scope = 0;
  for (; scope < grid.scopes.size() && cells < max_cells; ++scope) {
    std::vector<json::Encoded> measures;
    for (size_t measure = 0; measure < StepGrid::kNumMeasures; ++measure) {
      if (!IsWorthShowing(grid, scope, measure)) continue;
      measures.push_back(EncodeMeasure(grid, scope, measure));
      cells += grid.cells[scope][measure].size();
    }
    // A scope has no measures if it lies outside all steps.
    if (measures.empty()) continue;
    scopes.push_back(json::Object()
                         .Add("name", PageText(grid.scopes[scope].name))
                         .Add("measures", measures)
                         .Finish());
  }
  return json::Object()
      .Add("ranks", EncodeGridAxis(grid.layout.ranks))
      .Add("steps", EncodeGridAxis(grid.layout.steps))
      .Add("scopes", scopes)
      .Add("omittedScopes", total_scopes - (scope - 1))
      .Add("omittedRanks", grid.layout.omitted_ranks)
      .Add("hasOnlyDurations", grid.layout.has_only_durations)
      .Finish();
}

}  // namespace gpuprof::output
