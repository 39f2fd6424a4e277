// The finding drift: the steps of a long run have become slower. For each
// process that recorded a summary, it compares the first third of the run with
// the last third, and names the scope or kernel whose time per step grew the
// most. Ranks wait for each other, so all slow down together. The finding names
// the rank whose own work grew the most, which leaves out communication.
#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/trackers/periods.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// The steps must have grown by 1 / kMinGrowthDivisor.
constexpr int kMinGrowthDivisor = 10;
constexpr size_t kMinPeriods = 6;

// How one process's steps changed. Times are per step.
struct Trend {
  [[nodiscard]] WideInt growth_ns() const { return late_ns - early_ns; }

  std::optional<uint32_t> rank;
  WideInt early_ns = 0;
  WideInt late_ns = 0;
  WideInt comm_growth_ns = 0;  // In communication calls.
  // The scope or kernel that explains at least half of the growth, if any.
  format::NameId name = format::kNoId;
  bool is_kernel = false;
  WideInt name_growth_ns = 0;
  uint64_t steps = 0;
  WideInt steps_ns = 0;  // Of all `steps`.
};

using TimeByName = absl::flat_hash_map<format::NameId, WideInt>;

// Returns the name whose time per step grew the most, and that growth.
std::pair<WideInt, format::NameId> MostGrown(const Period& early,
                                             const Period& late,
                                             TimeByName Period::*times) {
  std::pair<WideInt, format::NameId> most = {0, format::kNoId};
  for (const auto& [name, ns] : late.*times) {
    const auto before = (early.*times).find(name);
    const WideInt early_ns =
        before == (early.*times).end() ? 0 : before->second;
    most = std::max(most, {ns / late.steps - early_ns / early.steps, name});
  }
  return most;
}

std::optional<Trend> FindTrend(const PeriodList& list) {
  std::vector<const Period*> periods;
  for (const Period& period : list.all()) {
    if (period.steps != 0) periods.push_back(&period);
  }
  if (periods.size() < kMinPeriods) return std::nullopt;
  const size_t third = periods.size() / 3;
  Period early;
  Period late;
  WideInt slowest_early_ns = 0;
  WideInt fastest_late_ns = INT64_MAX;
  for (size_t i = 0; i < third; ++i) {
    // The first period has the program's start-up, and is left out.
    const Period& before = *periods[1 + i];
    const Period& after = *periods[periods.size() - 1 - i];
    early += before;
    late += after;
    slowest_early_ns =
        std::max(slowest_early_ns, before.steps_ns / before.steps);
    fastest_late_ns = std::min(fastest_late_ns, after.steps_ns / after.steps);
  }
  Trend trend = {.early_ns = early.steps_ns / early.steps,
                 .late_ns = late.steps_ns / late.steps,
                 .comm_growth_ns =
                     late.comm_ns / late.steps - early.comm_ns / early.steps};
  // A few slow periods, as from a checkpoint or a stall, are not a trend.
  if (trend.growth_ns() < trend.early_ns / kMinGrowthDivisor ||
      fastest_late_ns <= slowest_early_ns) {
    return std::nullopt;
  }
  for (const Period* period : absl::MakeSpan(periods).subspan(1)) {
    trend.steps += period->steps;
    trend.steps_ns += period->steps_ns;
  }
  // If the GPU's work grew, the scope that grew may only be waiting for it. So
  // may a scope wait for the GPU's communication, whose cause is on another
  // rank.
  const auto gpu_growth = [&](WideInt JobBusyTimes::*ns) {
    return late.gpu.*ns / late.steps - early.gpu.*ns / early.steps;
  };
  const WideInt half_ns = trend.growth_ns() / 2;
  trend.is_kernel = gpu_growth(&JobBusyTimes::compute_ns) >= half_ns;
  trend.comm_growth_ns = std::max(trend.comm_growth_ns,
                                  gpu_growth(&JobBusyTimes::exposed_comm_ns));
  const auto [growth_ns, name] = MostGrown(
      early, late, trend.is_kernel ? &Period::kernel_ns : &Period::scope_ns);
  if (growth_ns >= half_ns &&
      (trend.is_kernel || trend.comm_growth_ns < half_ns)) {
    trend.name = name;
    trend.name_growth_ns = growth_ns;
  }
  return trend;
}

class DriftRule final : public Rule {
 public:
  explicit DriftRule(ProcessContext& context)
      : Rule(context), periods_(context.Use<Periods>()) {}

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    if (std::optional<Trend> trend = FindTrend(periods_.list())) {
      trend->rank = process().rank;
      trends_.push_back(*trend);
    }
  }

  void Merge(DriftRule& later) {
    trends_.insert(trends_.end(), later.trends_.begin(), later.trends_.end());
  }

  std::vector<Finding> Finish() override {
    if (trends_.empty()) return {};
    const auto own_growth = [](const Trend& trend) {
      return trend.growth_ns() - trend.comm_growth_ns;
    };
    const Trend& worst = *std::ranges::max_element(trends_, {}, own_growth);
    const WideInt half_ns = worst.growth_ns() / 2;
    const auto slowed = std::ranges::count_if(trends_, [&](const Trend& trend) {
      return own_growth(trend) >= half_ns;
    });
    const WideInt cost_ns =
        std::max<WideInt>(worst.steps_ns - worst.early_ns * worst.steps, 0);
    Finding finding = {
        .rule = "drift",
        .tally = {.count = 1, .cost_ns = cost_ns},
        .evidence = absl::StrCat("A step took ", Time(worst.early_ns),
                                 " in the first third of the run, and ",
                                 Time(worst.late_ns), " in the last third."),
        .remedy =
            "Look for state that grows with each step, such as a list, a cache "
            "or a mesh, and "
            "check the GPUs' temperatures and clocks. --report drift shows "
            "when it began.",
        .always_shown = true,
        .whole_ns = worst.steps_ns,
        .saving_ns = static_cast<int64_t>(cost_ns),
        .run_ns = static_cast<int64_t>(worst.steps_ns)};
    if (slowed == 0) {
      finding.evidence += " Most of the growth is in communication.";
      finding.remedy =
          "Check the network, the sizes of the messages, and any rank that has "
          "no summary. "
          "--report drift shows when it began.";
      return {finding};
    }
    if (slowed == 1 && trends_.size() > 1 && worst.rank) {
      finding.rank = worst.rank;
      absl::StrAppend(&finding.evidence, " Only the work of rank ", *worst.rank,
                      " grew, and the other ranks wait for it.");
    }
    if (worst.name != format::kNoId) {
      (worst.is_kernel ? finding.kernel : finding.place) = names()[worst.name];
      absl::StrAppend(&finding.evidence, " The time per step in one ",
                      worst.is_kernel ? "kernel" : "scope", " grew by ",
                      Time(worst.name_growth_ns), ".");
    }
    return {finding};
  }

 private:
  const Periods& periods_;
  std::vector<Trend> trends_;  // One for each process whose steps grew.
};

}  // namespace

const RuleKind kDriftRule = {FactoryOf<DriftRule>()};

}  // namespace gpuprof::analysis
