#include "analysis/compare/gate.h"

#include <algorithm>
#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "analysis/advice/advice.h"
#include "analysis/compare/waiting_times.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// Whether the row would be within the limit if it waited as long as before.
bool OnlyWaitsLonger(const Change& change, double limit) {
  const auto work_ns = [](const DiffSide& side) {
    return side.compared.value * (1 - side.waiting_share);
  };
  return work_ns(change.after) - work_ns(change.before) <=
         limit * change.before.compared.value;
}

// Knows what the whole run did, by which a single row is weighed.
class Run {
 public:
  Run(const std::vector<Change>& changes, double limit)
      : limit_(limit),
        uses_mpi_(absl::c_any_of(changes, [](const Change& change) {
          return change.key.name == RunTimes::kMpiTime;
        })) {
    for (const Change& change : changes) {
      if (IsStartUp(change)) continue;
      if (change.key.kind != "run") {
        double& largest = largest_ns_[IsOfGpu(change.key)];
        largest = std::max(largest, change.after.total_ns);
      } else if (const std::optional<double> ratio = change.ratio()) {
        is_measured_ = true;
        is_slower_ |= *ratio > limit && !change.is_noise();
      }
    }
  }

  [[nodiscard]] bool Counts(const Change& change) const {
    if (IsStartUp(change)) return false;
    if (change.key.kind == "run") return true;
    if (change.after.total_ns < SmallestThatMatters(change)) return false;
    // When one part gets faster, the next waits longer for the other ranks or
    // for the GPU. That costs nothing unless the run itself is slower.
    return !OnlyWaitsLonger(change, limit_) || is_slower_ || !is_measured_;
  }

  [[nodiscard]] double SmallestThatMatters(const Change& change) const {
    const auto found = largest_ns_.find(IsOfGpu(change.key));
    return change.key.kind == "run" || found == largest_ns_.end()
               ? 0
               : kShareThatMatters * found->second;
  }

 private:
  [[nodiscard]] bool IsStartUp(const Change& change) const {
    return change.key.kind == "run"
               ? uses_mpi_ && change.key.name == RunTimes::kRecordedTime
               : IsStartUpCall(change.key.name);
  }

  double limit_;
  bool uses_mpi_;
  bool is_measured_ = false;
  bool is_slower_ = false;
  std::map<bool, double> largest_ns_;  // On the host, and on the GPUs.
};

}  // namespace

GateResult ApplyGate(double limit, bool rows_are_picked,
                     std::vector<Change>& changes) {
  const Run run(changes, limit);
  GateResult result;
  for (Change& change : changes) {
    const double ratio = change.ratio().value_or(0);
    if (ratio <= limit || !(rows_are_picked || run.Counts(change))) {
      continue;
    }
    const std::string slower =
        absl::StrCat(change.key.kind, " ", change.key.name, " is ",
                     Readable(ratio, Unit::kShare), " slower");
    change.fails = !change.is_noise();
    if (change.fails) {
      result.failures.push_back(slower +
                                (change.noise_ns ? "" : " (noise unknown)"));
    } else if (rows_are_picked ||
               change.weight_ns >= run.SmallestThatMatters(change)) {
      result.too_noisy.push_back(absl::StrCat(
          slower, ", but its noise is ",
          Readable(Ratio(change.noise_ns.value(), change.before.compared.value),
                   Unit::kShare)));
    }
  }
  return result;
}

}  // namespace gpuprof::analysis
