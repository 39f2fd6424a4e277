// Computes the times behind the HTML report's heat map of ranks by steps. A
// step is one iteration of the main loop, and steps of different ranks
// correspond if they have the same number.
//
// The job is read twice. StepIndex finds the ranks and steps, which fixes the
// grid's rows and columns. StepGrid::Read then folds each step into its cell,
// so the memory does not grow with the job.
#ifndef GPUPROF_LIB_ANALYSIS_TIMELINE_STEP_GRID_H_
#define GPUPROF_LIB_ANALYSIS_TIMELINE_STEP_GRID_H_

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/framework/analysis_pass.h"

namespace gpuprof::analysis {

// The rows or the columns of a grid. Each is a block of consecutive ranks or
// steps.
struct GridAxis {
  // The first and the last number in a block.
  using Block = std::array<int64_t, 2>;

  // Returns the index of the block that has `number`, or blocks.size().
  [[nodiscard]] size_t Find(int64_t number) const;

  std::vector<Block> blocks;  // In ascending order.
  int64_t block_size = 1;     // The last block may have fewer numbers.
};

// The rows and columns of a job's grid. Both are empty unless at least two
// ranks have completed a step.
struct GridLayout {
  GridAxis ranks;
  GridAxis steps;
  // A totals-only rank records sums instead of individual events, so only the
  // duration of its steps is known. Such ranks have rows only if fewer than two
  // ranks have events, and then the grid has nothing but the steps' durations.
  uint64_t omitted_ranks = 0;
  bool has_only_durations = false;
};

// Collects the ranks that have steps, and the numbers of those steps.
class StepIndex final : public Analyzer {
 public:
  explicit StepIndex(ProcessContext& context);

  void Merge(StepIndex& later);
  [[nodiscard]] GridLayout Layout(size_t max_rows, size_t max_columns) const;

 private:
  void AddNumber(int64_t number);

  std::set<int64_t> ranks_;
  std::set<int64_t> ranks_with_events_;
  // All step numbers or, once `is_range_` is set, only the least and greatest.
  std::set<int64_t> numbers_;
  bool is_range_ = false;
};

struct StepGrid {
  // Identifies a scope. It has no name for the step as a whole.
  struct Scope {
    std::string domain;
    std::string name;
  };
  // The times of a scope in one step. trackers/scope_loads.h defines waiting.
  enum Measure : uint8_t {
    kWork,   // The time in the scope, without waiting.
    kGpu,    // The scope's GPU work, without communication kernels.
    kTotal,  // The time in the scope.
    kNumMeasures,
  };
  // Summarizes one measure over a block of ranks and steps.
  struct Cell {
    Cell& operator+=(const Cell& other);

    uint64_t count = 0;  // Zero if the measure is unknown in the whole block.
    double sum_ns = 0;
    int64_t max_ns = 0;
    int64_t max_rank = 0;  // Where `max_ns` was measured.
    int64_t max_step = 0;
  };
  // In row-major order.
  using Cells = std::vector<Cell>;

  // Reads the job, and measures the steps and each of `scopes` in them.
  static absl::StatusOr<StepGrid> Read(const reader::JobRequest& job,
                                       const Filter& filter, GridLayout layout,
                                       const std::vector<Scope>& scopes);

  GridLayout layout;
  std::vector<Scope> scopes;  // The first is the step as a whole.
  std::vector<std::array<Cells, kNumMeasures>> cells;  // One for each scope.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TIMELINE_STEP_GRID_H_
