// Computes the HTML report's heat map of ranks by steps (iterations of the main
// loop). ScopeLoads publishes "parts": individual pieces of a scope's total,
// waiting or GPU time. StepGridRow assigns each part to the steps that it
// overlaps, and then folds (adds) each step into its cell of the grid.
#include "analysis/timeline/step_grid.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "absl/algorithm/container.h"
#include "analysis/trackers/scope_loads.h"
#include "analysis/trackers/step_tracker.h"
#include "analysis/util/name_cache.h"

namespace gpuprof::analysis {
namespace {

// With up to this many distinct step numbers, only the numbers that occur get
// columns. With more, the columns divide the whole range of numbers evenly.
constexpr size_t kMaxListedSteps = 4096;

// The events of different threads and of the GPU do not arrive in time order.
// So a step is kept for kKeptSteps further steps, and a part of a scope's time
// is kept until the steps around it are known. Parts are processed in batches.
// Beyond kMaxKeptParts, they are assigned to the steps that are known by then.
constexpr size_t kKeptSteps = 8192;
constexpr size_t kPartsPerBatch = size_t{1} << 14;
constexpr size_t kMaxKeptParts = size_t{1} << 20;

// Groups `numbers` into at most `max_blocks` blocks of equally many numbers.
GridAxis AxisOfNumbers(const std::set<int64_t>& numbers, size_t max_blocks) {
  GridAxis axis = {.block_size = static_cast<int64_t>(
                       (numbers.size() + max_blocks - 1) / max_blocks)};
  int64_t position = 0;
  for (const int64_t number : numbers) {
    if (position++ % axis.block_size == 0) axis.blocks.push_back({number});
    axis.blocks.back()[1] = number;
  }
  return axis;
}

// Divides [first, last] into at most `max_blocks` blocks of equal length.
GridAxis AxisOfRange(WideInt first, WideInt last, size_t max_blocks) {
  const WideInt size = (last - first) / max_blocks + 1;
  GridAxis axis = {.block_size = static_cast<int64_t>(size)};
  for (; first <= last; first += size) {
    axis.blocks.push_back(
        {static_cast<int64_t>(first),
         static_cast<int64_t>(std::min(first + size - 1, last))});
  }
  return axis;
}

// Measures the steps of one process, which all belong to one row of the grid.
class StepGridRow final : public Analyzer {
 public:
  // `grid` has its layout and scopes, and no cells.
  StepGridRow(ProcessContext& context, const StepGrid* grid)
      : Analyzer(context),
        grid_(*grid),
        rank_(process().rank ? int64_t{*process().rank} : -1),
        row_(grid_.layout.ranks.Find(rank_)),
        loads_(context.Use<ScopeLoads>()),
        index_of_([this](format::NameId name) { return IndexOf(name); }) {
    if (row_ == grid_.layout.ranks.blocks.size() ||
        (process().totals_only && !grid_.layout.has_only_durations)) {
      return;
    }
    own_cells_ = EmptyCells(1);
    context.Use<StepTracker>().Subscribe(
        [this](const Step& step) { OnStep(step); });
    loads_.Subscribe([this](const Part& part) { OnPart(part); });
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    if (own_cells_.empty()) return;
    AssignParts(INT64_MAX);
    FoldSteps(steps_.size());
    if (loads_.lacks_gpu_calls()) {
      own_cells_[0][StepGrid::kWork].clear();
      own_cells_[0][StepGrid::kGpu].clear();
    }
    for (const ScopeLoad& load : loads_.loads()) {
      const size_t index = index_of_[load.name];
      if (index == own_cells_.size()) continue;
      if (load.communicates || !load.knows_waiting) {
        own_cells_[index][StepGrid::kWork].clear();
      }
      if (!load.knows_gpu) own_cells_[index][StepGrid::kGpu].clear();
    }
  }

  void Merge(StepGridRow& later) { AddRow(later); }

  // Returns the cells of the job. Call it once, after all merges.
  auto TakeCells() {
    AddRow(*this);
    return std::move(job_cells_);
  }

 private:
  using Part = ScopeLoads::Part;
  using AllCells = decltype(StepGrid::cells);
  // A step that has not been folded into its cell yet.
  struct KeptStep {
    Step step;
    // For each of StepGrid::scopes, the sums by Part::Kind.
    std::vector<std::array<int64_t, 3>> sums;
  };

  [[nodiscard]] AllCells EmptyCells(size_t rows) const {
    AllCells cells(grid_.scopes.size());
    for (auto& measures : cells) {
      measures.fill(StepGrid::Cells(rows * grid_.layout.steps.blocks.size()));
    }
    return cells;
  }

  // Returns the name's index in StepGrid::scopes, or the size of that list.
  [[nodiscard]] size_t IndexOf(format::NameId name) const {
    const auto& scopes = grid_.scopes;
    return std::find_if(scopes.begin() + 1, scopes.end(),
                        [&](const StepGrid::Scope& scope) {
                          return scope.name == names()[name] &&
                                 scope.domain == names().DomainOf(name);
                        }) -
           scopes.begin();
  }
  size_t ScopeOf(const Part& part) {
    return part.scope == format::kNoId ? 0 : index_of_[part.scope];
  }

  // Called at a step's begin, and again at its end if it has one.
  void OnStep(const Step& step) {
    known_until_ns_ = step.end_ns.value_or(step.begin_ns);
    if (!steps_.empty() && !steps_.back().step.end_ns) {
      if (step.end_ns) {
        steps_.back().step = step;
        return;
      }
      steps_.pop_back();
    }
    steps_.push_back({step});
    steps_.back().sums.resize(grid_.scopes.size());
    if (steps_.size() < 2 * kKeptSteps) return;
    // Fold the oldest kKeptSteps steps. Scopes that are still open may overlap
    // those steps, so first get their time up to the end of those steps.
    const int64_t until_ns = steps_[kKeptSteps].step.begin_ns;
    loads_.PublishOpen(until_ns);
    SplitPartsAt(until_ns);
    AssignParts(known_until_ns_);
    FoldSteps(kKeptSteps);
  }

  void OnPart(const Part& part) {
    if (part.ns <= 0 || ScopeOf(part) == grid_.scopes.size()) return;
    parts_.push_back(part);
    if (parts_.size() < assign_at_) return;
    AssignParts(parts_.size() > kMaxKeptParts ? INT64_MAX : known_until_ns_);
    assign_at_ = parts_.size() + kPartsPerBatch;
  }

  // Splits the parts of host time that span `time_ns`, so that the time before
  // it can be assigned.
  void SplitPartsAt(int64_t time_ns) {
    for (size_t i = parts_.size(); i-- > 0;) {
      Part head = parts_[i];
      head.ns = time_ns - head.begin_ns;
      if (head.kind == Part::kGpu || head.ns <= 0 || head.ns >= parts_[i].ns) {
        continue;
      }
      parts_[i].begin_ns = time_ns;
      parts_[i].ns -= head.ns;
      parts_.push_back(head);
    }
  }

  // Adds the parts that ended by `until_ns` to their steps. Host time is split
  // among the steps that it overlaps, and GPU work goes to the step of its
  // launch.
  void AssignParts(int64_t until_ns) {
    std::erase_if(parts_, [&](const Part& part) {
      const bool is_gpu = part.kind == Part::kGpu;
      const int64_t end_ns = part.begin_ns + (is_gpu ? 1 : part.ns);
      if (end_ns > until_ns) return false;
      const size_t scope = ScopeOf(part);
      auto kept = absl::c_partition_point(steps_, [&](const KeptStep& other) {
        return other.step.end_ns.value_or(INT64_MAX) <= part.begin_ns;
      });
      for (; kept != steps_.end() && kept->step.begin_ns < end_ns; ++kept) {
        // Scope 0 is the step as a whole, which waits only if its own thread
        // does.
        if (scope == 0 && !is_gpu && part.tid != kept->step.tid) continue;
        kept->sums[scope][part.kind] +=
            is_gpu ? part.ns
                   : std::min(end_ns, kept->step.end_ns.value_or(INT64_MAX)) -
                         std::max(part.begin_ns, kept->step.begin_ns);
      }
      return true;
    });
  }

  // Moves the oldest `count` steps into their cells.
  void FoldSteps(size_t count) {
    for (; count > 0; --count, steps_.pop_front()) {
      auto& [step, sums] = steps_.front();
      const size_t column = grid_.layout.steps.Find(step.number);
      if (!step.end_ns || column == grid_.layout.steps.blocks.size()) continue;
      sums[0][Part::kTotal] = *step.end_ns - step.begin_ns;
      for (size_t scope = 0; scope < sums.size(); ++scope) {
        const auto add = [&, number = step.number](StepGrid::Measure measure,
                                                   int64_t ns) {
          own_cells_[scope][measure][column] +=
              {1, static_cast<double>(ns), ns, rank_, number};
        };
        const auto [total_ns, waiting_ns, gpu_ns] = sums[scope];
        add(StepGrid::kTotal, total_ns);
        if (grid_.layout.has_only_durations) break;
        add(StepGrid::kWork, std::max<int64_t>(total_ns - waiting_ns, 0));
        add(StepGrid::kGpu, gpu_ns);
      }
    }
  }

  void AddRow(const StepGridRow& other) {
    const GridLayout& layout = grid_.layout;
    if (job_cells_.empty()) job_cells_ = EmptyCells(layout.ranks.blocks.size());
    const size_t first = other.row_ * layout.steps.blocks.size();
    for (size_t scope = 0; scope < other.own_cells_.size(); ++scope) {
      for (size_t measure = 0; measure < StepGrid::kNumMeasures; ++measure) {
        const StepGrid::Cells& row = other.own_cells_[scope][measure];
        for (size_t column = 0; column < row.size(); ++column) {
          job_cells_[scope][measure][first + column] += row[column];
        }
      }
    }
  }

  const StepGrid& grid_;
  const int64_t rank_;
  const size_t row_;
  ScopeLoads& loads_;
  NameCache<size_t> index_of_;
  std::deque<KeptStep> steps_;  // Only the last step can be without an end.
  int64_t known_until_ns_ = INT64_MIN;  // The latest boundary of a step.
  std::vector<Part> parts_;
  size_t assign_at_ = 0;  // The size at which `parts_` is next processed.
  // This process's row of the grid, or empty if the process has no row. The
  // cells of an unknown measure are empty too.
  AllCells own_cells_;
  AllCells job_cells_;  // The rows of the processes that have been merged in.
};

}  // namespace

size_t GridAxis::Find(int64_t number) const {
  const auto found = absl::c_partition_point(
      blocks, [number](const Block& block) { return block[1] < number; });
  return found != blocks.end() && (*found)[0] <= number ? found - blocks.begin()
                                                        : blocks.size();
}

StepIndex::StepIndex(ProcessContext& context) : Analyzer(context) {
  if (!process().rank) return;
  context.Use<StepTracker>().Subscribe(
      [this, rank = *process().rank](const Step& step) {
        if (!step.end_ns) return;
        ranks_.insert(rank);
        if (!process().totals_only) ranks_with_events_.insert(rank);
        AddNumber(step.number);
      });
}

void StepIndex::AddNumber(int64_t number) {
  numbers_.insert(number);
  is_range_ |= numbers_.size() > kMaxListedSteps;
  if (is_range_ && numbers_.size() > 2) {
    numbers_.erase(std::next(numbers_.begin()), std::prev(numbers_.end()));
  }
}

void StepIndex::Merge(StepIndex& later) {
  ranks_.merge(later.ranks_);
  ranks_with_events_.merge(later.ranks_with_events_);
  is_range_ |= later.is_range_;
  for (const int64_t number : later.numbers_) AddNumber(number);
}

GridLayout StepIndex::Layout(size_t max_rows, size_t max_columns) const {
  if (ranks_.size() < 2) return {};
  const bool has_only_durations = ranks_with_events_.size() < 2;
  const std::set<int64_t>& shown =
      has_only_durations ? ranks_ : ranks_with_events_;
  return {.ranks = AxisOfNumbers(shown, max_rows),
          .steps = is_range_ ? AxisOfRange(*numbers_.begin(),
                                           *numbers_.rbegin(), max_columns)
                             : AxisOfNumbers(numbers_, max_columns),
          .omitted_ranks = ranks_.size() - shown.size(),
          .has_only_durations = has_only_durations};
}

StepGrid::Cell& StepGrid::Cell::operator+=(const Cell& other) {
  if (other.count == 0) return *this;
  if (count == 0 || other.max_ns > max_ns) {
    max_ns = other.max_ns;
    max_rank = other.max_rank;
    max_step = other.max_step;
  }
  count += other.count;
  sum_ns += other.sum_ns;
  return *this;
}

absl::StatusOr<StepGrid> StepGrid::Read(const reader::JobRequest& job,
                                        const Filter& filter, GridLayout layout,
                                        const std::vector<Scope>& scopes) {
  StepGrid grid = {.layout = std::move(layout), .scopes = {Scope()}};
  if (!grid.layout.has_only_durations) {
    absl::c_copy(scopes, std::back_inserter(grid.scopes));
  }
  AnalysisPass pass(job, filter);
  const auto rows = pass.Add<StepGridRow>(&grid);
  if (absl::Status status = pass.Run(); !status.ok()) return status;
  grid.cells = rows->TakeCells();
  return grid;
}

}  // namespace gpuprof::analysis
