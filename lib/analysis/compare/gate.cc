// The regression check of `gpuprof diff --fail-above`, called the gate. A row
// of the diff fails if it slowed down by more than the limit and by more than
// its statistical noise. Rows that are small, belong to start-up or only wait
// longer are exempt; see RowFilter.
#include "analysis/compare/gate.h"

#include <algorithm>
#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "analysis/advice/advice.h"
#include "analysis/compare/waiting_times.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// Returns whether the row would be within the limit if its waiting time had not
// changed.
bool OnlyWaitsLonger(const Change& change, double limit) {
  const auto work_ns = [](const DiffSide& side) {
    return side.compared.value * (1 - side.waiting_share);
  };
  return work_ns(change.after) - work_ns(change.before) <=
         limit * change.before.compared.value;
}

// Decides which rows the gate checks, from the changes of the run as a whole.
// Rows of kind "run" hold whole-run times, such as the recorded time or the
// time of all iterations of the main loop.
class RowFilter {
 public:
  RowFilter(const std::vector<Change>& changes, double limit)
      : limit_(limit),
        uses_mpi_(absl::c_any_of(changes, [](const Change& change) {
          return change.key.name == RunTimes::kMpiTime;
        })) {
    for (const Change& change : changes) {
      if (IsStartUp(change)) continue;
      if (change.key.kind != "run") {
        double& largest = largest_ns_[RunsOnGpu(change.key) ? 1 : 0];
        largest = std::max(largest, change.after.total_ns);
      } else if (const std::optional<double> ratio = change.ratio()) {
        has_run_time_ = true;
        is_run_slower_ |= *ratio > limit && !change.is_noise();
      }
    }
  }

  [[nodiscard]] bool IsChecked(const Change& change) const {
    if (IsStartUp(change)) return false;
    if (change.key.kind == "run") return true;
    if (change.after.total_ns < MinRelevantNs(change)) return false;
    // When one part of a program gets faster, the next part often waits longer
    // for other ranks or for the GPU. That is a regression only if the whole
    // run got slower.
    return !OnlyWaitsLonger(change, limit_) || is_run_slower_ || !has_run_time_;
  }

  // Returns the time below which a row is too small to matter: 1% of the
  // largest GPU row if `change` is a kernel or copy, and otherwise 1% of the
  // largest host row. A row of kind "run" always matters.
  [[nodiscard]] double MinRelevantNs(const Change& change) const {
    if (change.key.kind == "run") return 0;
    return kMinSignificantShare * largest_ns_[RunsOnGpu(change.key) ? 1 : 0];
  }

 private:
  // The recorded time of an MPI job counts as start-up, because it includes
  // MPI_Init and MPI_Finalize.
  [[nodiscard]] bool IsStartUp(const Change& change) const {
    return change.key.kind == "run"
               ? uses_mpi_ && change.key.name == RunTimes::kRecordedTime
               : IsStartUpCall(change.key.name);
  }

  double limit_;
  bool uses_mpi_;
  bool has_run_time_ = false;  // Whether a row of kind "run" can be compared.
  bool is_run_slower_ = false;
  std::array<double, 2> largest_ns_ = {};  // Host rows, then GPU rows.
};

}  // namespace

GateResult ApplyGate(double limit, bool selected_by_name,
                     std::vector<Change>& changes) {
  const RowFilter rows(changes, limit);
  GateResult result;
  for (Change& change : changes) {
    const double ratio = change.ratio().value_or(0);
    if (ratio <= limit) continue;
    if (!selected_by_name && !rows.IsChecked(change)) continue;
    const std::string message =
        absl::StrCat(change.key.kind, " ", change.key.name, " is ",
                     Readable(ratio, Unit::kShare), " slower");
    change.fails = !change.is_noise();
    if (change.fails) {
      result.failures.push_back(message +
                                (change.noise_ns ? "" : " (noise unknown)"));
    } else if (selected_by_name ||
               change.weight_ns >= rows.MinRelevantNs(change)) {
      // The row is over the limit, but within its noise. It is mentioned only
      // if the change is large enough to matter.
      result.too_noisy.push_back(absl::StrCat(
          message, ", but its noise is ",
          Readable(Ratio(change.noise_ns.value(), change.before.compared.value),
                   Unit::kShare)));
    }
  }
  return result;
}

}  // namespace gpuprof::analysis
