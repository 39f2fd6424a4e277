// Implements `gpuprof diff`. Reads the "before" and "after" runs, averages the
// time of each scope, kernel, copy and call on each side, and tests whether the
// difference exceeds the noise (estimate.h). Then applies --fail-above (gate.h)
// and builds the table.
#include "analysis/compare/diff.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/compare/gate.h"
#include "analysis/compare/metadata_diff.h"
#include "analysis/compare/metric_diff.h"
#include "analysis/compare/run_times.h"

namespace gpuprof::analysis {
namespace {

using Key = RunTimes::Key;
using Runs = std::vector<RunTimes>;

// Averages the row `key` over the runs of one side, "before" or "after". The
// value to compare is the total time per run or, with `by_mean`, the mean time
// per instance (one execution of the scope, kernel, copy or call). The variance
// comes from the spread between runs if `between_runs` is set, and otherwise
// from the spread between instances.
DiffSide SummarizeSide(const Runs& runs, const Key& key, bool by_mean,
                       bool between_runs) {
  const auto run_count = static_cast<double>(runs.size());
  DiffSide side;
  Estimate pooled;
  std::vector<double> values;
  double waiting_ns = 0;
  for (const RunTimes& run : runs) {
    const auto found = run.times.find(key);
    const RunTimes::Times times =
        found == run.times.end() ? RunTimes::Times() : found->second;
    const auto count = static_cast<double>(times.count);
    side.count += count / run_count;
    side.total_ns += times.total_ns.value / run_count;
    side.is_aggregate |= times.is_aggregate;
    waiting_ns += times.waiting_ns / run_count;
    pooled += times.total_ns;
    if (!by_mean || count > 0) {
      values.push_back(times.total_ns.value / (by_mean ? count : 1));
    }
  }
  if (side.count == 0) return side;
  if (waiting_ns > 0) side.waiting_share = waiting_ns / side.total_ns;
  // Turn the sum over the runs into the total per run, or the mean per
  // instance.
  pooled *= 1 / run_count / (by_mean ? side.count : 1);
  side.compared = between_runs ? Estimate::MeanOf(values) : pooled;
  return side;
}

// Holds the state of one ComputeDiff() call.
class Comparison {
 public:
  explicit Comparison(const DiffRequest& request) : request_(request) {}

  absl::StatusOr<Diff> Run() && {
    absl::Status status = Read(request_.before, before_);
    if (status.ok()) status = Read(request_.after, after_);
    if (!status.ok()) return status;
    CheckComparable();
    FindChanges();
    if (request_.fail_above) CheckLimit(*request_.fail_above);
    BuildTable();
    diff_.metrics = DiffMetrics(before_, after_, between_runs());
    diff_.metrics.FilterByName(request_.filter.name_part);
    diff_.metadata = DiffMetadata(before_, after_);
    return std::move(diff_);
  }

 private:
  absl::Status Read(const std::vector<std::string>& paths, Runs& runs) {
    for (const std::string& path : paths) {
      reader::JobRequest job = request_.job;
      job.paths = {path};
      absl::StatusOr<RunTimes> run = RunTimes::Read(job, request_.filter);
      if (!run.ok()) return run.status();
      for (const std::string& warning : run->warnings) {
        diff_.warnings.push_back(absl::StrCat(path, ": ", warning));
      }
      if (!run->is_complete) {
        problems_.push_back(
            absl::StrCat(path, " is unfinished or has lost events"));
      }
      runs.push_back(*std::move(run));
    }
    return absl::OkStatus();
  }

  // Warns if the runs differ in process count, or in having GPU records.
  void CheckComparable() {
    std::set<size_t> processes;
    std::set<bool> gpu_recorded;
    for (const Runs* side : {&before_, &after_}) {
      for (const RunTimes& run : *side) {
        processes.insert(run.processes);
        gpu_recorded.insert(run.gpu_recorded);
      }
    }
    if (processes.size() > 1) {
      problems_.push_back(
          absl::StrCat("the runs have from ", *processes.begin(), " to ",
                       *processes.rbegin(),
                       " processes, and times are summed over them; use "
                       "gpuprof scaling to compare job sizes"));
      diff_.warnings.push_back(problems_.back());
    }
    gpu_comparable_ = gpu_recorded.size() == 1;
    if (!gpu_comparable_) {
      problems_.emplace_back(
          "GPU activity is left out, because not every run recorded it");
      diff_.warnings.push_back(problems_.back());
    }
  }

  // Whether each side has enough runs to measure the run-to-run noise.
  [[nodiscard]] bool between_runs() const {
    return before_.size() > 1 && after_.size() > 1;
  }

  // Builds a Change for each row of either side, in the order of Diff::table.
  void FindChanges() {
    std::set<Key> keys;
    for (const Runs* side : {&before_, &after_}) {
      for (const RunTimes& run : *side) {
        for (const auto& [key, times] : run.times) keys.insert(key);
      }
    }
    for (const Key& key : keys) {
      // A domain is the namespace of a name. MPI calls have one, so a call
      // without a domain is a CUDA or OpenCL call.
      const bool needs_gpu =
          RunsOnGpu(key) || (key.kind == "call" && key.domain.empty());
      if (!absl::StrContains(key.name, request_.filter.name_part) ||
          (needs_gpu && !gpu_comparable_)) {
        continue;
      }
      Change change = {
          key, SummarizeSide(before_, key, request_.by_mean, between_runs()),
          SummarizeSide(after_, key, request_.by_mean, between_runs())};
      // Aggregate rows have no useful mean: the recorded time grows with the
      // length of the run, and "(all kernels)" mixes different kernels.
      if (request_.by_mean &&
          (change.before.is_aggregate || change.after.is_aggregate)) {
        continue;
      }
      if (change.on_both_sides()) {
        change.noise_ns =
            NoiseBetween(change.before.compared, change.after.compared);
      }
      change.weight_ns =
          change.ns() * (request_.by_mean
                             ? std::max(change.before.count, change.after.count)
                             : 1);
      changes_.push_back(std::move(change));
    }
    absl::c_stable_sort(changes_, [](const Change& a, const Change& b) {
      return std::tuple(a.is_noise(), -std::abs(a.weight_ns)) <
             std::tuple(b.is_noise(), -std::abs(b.weight_ns));
    });
  }

  // Applies --fail-above. Runs that cannot be compared fail too, so that a
  // broken run does not pass unnoticed.
  void CheckLimit(double limit) {
    GateResult result =
        ApplyGate(limit, !request_.filter.name_part.empty(), changes_);
    diff_.failures = std::move(result.failures);
    for (const std::string& problem : problems_) {
      diff_.failures.push_back("the runs cannot be compared: " + problem);
    }
    if (absl::c_none_of(changes_, std::mem_fn(&Change::on_both_sides))) {
      diff_.failures.emplace_back("the runs have nothing in common to compare");
    }
    diff_.too_noisy = std::move(result.too_noisy);
  }

  [[nodiscard]] std::string Title() const {
    const auto count = [this](absl::string_view verdict) {
      return absl::c_count_if(changes_, [verdict](const Change& change) {
        return absl::StartsWith(change.Verdict(), verdict);
      });
    };
    return absl::StrCat(
        "By ", request_.by_mean ? "mean" : "total", " time: ", count("slower"),
        " slower, ", count("faster"), " faster, ", count("new"), " new, ",
        count("gone"), " gone, ", count("same"), " within the noise");
  }

  void BuildTable() {
    Table& table = diff_.table;
    table = {.report = "diff",
             .title = Title(),
             .columns = {{"verdict", Unit::kText, "Verdict"},
                         {"change", Unit::kShare, "Change"},
                         {"noise", Unit::kShare, "Noise"},
                         {"before_ns", Unit::kNs, "Before"},
                         {"after_ns", Unit::kNs, "After"},
                         {"change_ns", Unit::kNs},
                         {"noise_ns", Unit::kNs},
                         {"before_count", Unit::kCount, "Old count"},
                         {"after_count", Unit::kCount, "New count"},
                         {"kind", Unit::kText, "Kind"},
                         {"domain", Unit::kText},
                         {"name", Unit::kKernelName, "Name"},
                         {"fails", Unit::kFlag}}};
    for (const Change& change : changes_) {
      const auto time_cell = [this](const DiffSide& side) {
        return NumberIf(side.count > 0 || !request_.by_mean,
                        NearestInt(side.compared.value));
      };
      const std::optional<double>& noise_ns = change.noise_ns;
      table.rows.push_back(
          {std::string(change.Verdict()), Real(change.ratio()),
           noise_ns ? Ratio(*noise_ns, change.before.compared.value) : Cell(),
           time_cell(change.before), time_cell(change.after),
           NumberIf(change.on_both_sides() || !request_.by_mean,
                    NearestInt(change.ns())),
           Rounded(noise_ns), Rounded(change.before.count),
           Rounded(change.after.count), change.key.kind,
           TextIfAny(change.key.domain), change.key.name,
           request_.fail_above ? Cell(change.fails) : Cell()});
    }
    if (between_runs()) {
      table.notes = {"Noise is the run-to-run variation, at 99% confidence."};
    } else {
      table.notes = {
          "Noise is the variation between instances, at 99% confidence; with "
          "one instance (?) it is unknown.",
          "To include run-to-run noise, add runs with --before and --after."};
    }
  }

  const DiffRequest& request_;
  Runs before_;
  Runs after_;
  bool gpu_comparable_ = true;
  std::vector<std::string> problems_;  // Why the runs are not comparable.
  std::vector<Change> changes_;
  Diff diff_;
};

}  // namespace

absl::StatusOr<Diff> ComputeDiff(const DiffRequest& request) {
  return Comparison(request).Run();
}

}  // namespace gpuprof::analysis
