// Sums a summary's steps and totals by period. There are at most kMaxPeriods,
// and their length is the shortest of a series of round times that allows that.
#include "analysis/trackers/periods.h"

#include <algorithm>
#include <utility>

#include "analysis/communication/calls.h"
#include "analysis/framework/analyzer.h"
#include "analysis/trackers/step_tracker.h"

namespace gpuprof::analysis {
namespace {

constexpr int64_t kMaxPeriods = 20;
constexpr int64_t kNsPerSecond = 1'000'000'000;
// Each length is a multiple of the previous one. Beyond a day, they double.
constexpr int64_t kLengthsInSeconds[] = {2,    10,   30,   60,    120,   600,
                                         1800, 3600, 7200, 21600, 43200, 86400};

}  // namespace

Period& Period::operator+=(const Period& other) {
  steps += other.steps;
  steps_ns += other.steps_ns;
  comm_ns += other.comm_ns;
  gpu += other.gpu;
  AddByKey(scope_ns, other.scope_ns);
  AddByKey(kernel_ns, other.kernel_ns);
  return *this;
}

void PeriodList::Lengthen() {
  const auto* next =
      std::ranges::upper_bound(kLengthsInSeconds, length_ns_ / kNsPerSecond);
  const int64_t factor = next == std::end(kLengthsInSeconds)
                             ? 2
                             : *next * kNsPerSecond / length_ns_;
  length_ns_ *= factor;
  std::vector<Period> joined((periods_.size() + factor - 1) / factor);
  for (size_t i = 0; i < periods_.size(); ++i) {
    joined[i / factor] += periods_[i];
  }
  periods_ = std::move(joined);
}

void PeriodList::LengthenTo(int64_t ns) {
  while (length_ns_ < ns) Lengthen();
}

Period& PeriodList::At(int64_t ns) {
  ns = std::max<int64_t>(ns, 0);
  while (ns / length_ns_ >= kMaxPeriods) Lengthen();
  const auto index = static_cast<size_t>(ns / length_ns_);
  periods_.resize(std::max(periods_.size(), index + 1));
  return periods_[index];
}

PeriodList& PeriodList::operator+=(PeriodList other) {
  LengthenTo(other.length_ns_);
  other.LengthenTo(length_ns_);
  periods_.resize(std::max(periods_.size(), other.periods_.size()));
  for (size_t i = 0; i < other.periods_.size(); ++i) {
    periods_[i] += other.periods_[i];
  }
  return *this;
}

Periods::Periods(ProcessContext& context)
    : context_(context), is_call_([&context](format::NameId name) {
        return LibraryOf(context.names(), name).has_value();
      }) {
  const int64_t interval_ns = context.process().summary_interval_ns;
  if (interval_ns == 0) return;
  list_.LengthenTo(std::clamp<int64_t>(interval_ns, 0, 86400 * kNsPerSecond));
  context.Use<StepTracker>().Subscribe([this](const Step& step) {
    if (!step.end_ns) return;
    Period& period = PeriodOfStep(*step.end_ns);
    ++period.steps;
    period.steps_ns += *step.end_ns - step.begin_ns;
    period.comm_ns += step.comm_ns.value_or(0);
  });
}

Period& Periods::PeriodOfStep(int64_t end_ns) {
  while (host_totals_ns_.size() > 1 && host_totals_ns_[1] <= end_ns) {
    host_totals_ns_.pop_front();
  }
  const bool has_totals = !host_totals_ns_.empty() &&
                          host_totals_ns_.front() <= end_ns &&
                          (end_ns - host_totals_ns_.front()) / 2 <=
                              context_.process().summary_interval_ns;
  return list_.At((has_totals ? host_totals_ns_.front() : end_ns) -
                  context_.process().start_ns);
}

void Periods::OnTotals(absl::Span<const format::Total> totals,
                       int64_t time_ns) {
  using Kind = format::Total::Kind;
  const Selection& selection = context_.selection();
  if (context_.process().summary_interval_ns == 0 ||
      !selection.WantsTime(time_ns)) {
    return;
  }
  Period& period = list_.At(time_ns - context_.process().start_ns);
  bool has_scopes = false;
  for (const format::Total& total : totals) {
    if (total.kind == Kind::kScope && total.count != 0) {
      has_scopes = true;
      if (!is_call_[total.name]) period.scope_ns[total.name] += total.self_ns;
    } else if (!selection.WantsDevice(total.device)) {
      continue;
    } else if (total.kind == Kind::kGpuTime) {
      period.gpu.Add(total);
    } else if (total.kind == Kind::kKernel &&
               !context_.names().IsCommunication(total.name)) {
      period.kernel_ns[total.name] += total.total_ns;
    }
  }
  if (!has_scopes) return;
  host_totals_ns_.push_back(time_ns);
  // Steps arrive at most a chunk or two after their totals.
  if (host_totals_ns_.size() > 8) host_totals_ns_.pop_front();
}

}  // namespace gpuprof::analysis
