// Measures the hardware counters of one kernel launch at a time with CUPTI's
// range profiler, which replays the kernel if the metrics need several passes.
// `attempt` makes CUPTI calls until the first one fails; it and GPUPROF_PARAMS
// are in counter_api.h.
#include "record/sources/cupti/counters/range_session.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace gpuprof::cupti {
namespace {

// NVLink, C2C and PCIe metrics are counted for the whole GPU. All others are
// counted per context.
bool IsLinkMetric(absl::string_view metric) {
  return absl::StartsWith(metric, "nvl") || absl::StartsWith(metric, "c2c") ||
         absl::StartsWith(metric, "pcie");
}

}  // namespace

Chip RangeSession::QueryChip(absl::Span<const common::MetricSet> sets,
                             Attempt& attempt) const {
  bool has_link_metrics = false;
  bool has_context_metrics = false;
  for (const common::MetricSet& set : sets) {
    for (const std::string& metric : set.metrics) {
      (IsLinkMetric(metric) ? has_link_metrics : has_context_metrics) = true;
    }
  }
  if (has_link_metrics && has_context_metrics) {
    attempt.Check(absl::InvalidArgumentError(
        "NVLink, C2C and PCIe metrics need a run without other metrics"));
  }
  Chip chip = {ChipOf(cupti_, device_, attempt)};
  // A context's availability image does not include the link counters.
  if (has_link_metrics) return chip;
  GPUPROF_PARAMS(Profiler_GetCounterAvailability, available, .ctx = context_);
  chip.QueryAvailability(cupti_.cuptiProfilerGetCounterAvailability, available,
                         attempt);
  return chip;
}

void RangeSession::Enable(absl::Span<const common::MetricSet> sets,
                          bool may_replay, Attempt& attempt) {
  const Chip chip = QueryChip(sets, attempt);
  plan_ = std::make_unique<MetricPlan>(cupti_, chip, sets, attempt);
  if (plan_->passes() > 1 && !may_replay) {
    attempt.Check(absl::FailedPreconditionError(
        absl::StrCat("on ", chip.name, " these metrics need ", plan_->passes(),
                     " runs of each kernel; allow that with --replay or "
                     "GPUPROF_REPLAY=on")));
  }
  GPUPROF_PARAMS(RangeProfiler_Enable, enable, .ctx = context_);
  if (!attempt(cupti_.cuptiRangeProfilerEnable, enable)) return;
  profiler_ = enable.pRangeProfilerObject;
  std::vector<const char*> names = plan_->Names();
  GPUPROF_PARAMS(
      RangeProfiler_GetCounterDataSize, size, .pRangeProfilerObject = profiler_,
      .pMetricNames = names.data(), .numMetrics = names.size(),
      .maxNumOfRanges = kMaxRanges, .maxNumRangeTreeNodes = kMaxRanges);
  attempt(cupti_.cuptiRangeProfilerGetCounterDataSize, size);
  data_.resize(size.counterDataSize);
}

void RangeSession::Disable() {
  if (profiler_ == nullptr) return;
  Attempt ignored;
  Stop(ignored);
  GPUPROF_PARAMS(RangeProfiler_Disable, disable,
                 .pRangeProfilerObject = std::exchange(profiler_, nullptr));
  cupti_.cuptiRangeProfilerDisable(&disable);
}

void RangeSession::Start(Attempt& attempt) {
  if (profiler_ == nullptr) return;
  GPUPROF_PARAMS(RangeProfiler_CounterDataImage_Initialize, clear,
                 .pRangeProfilerObject = profiler_,
                 .counterDataSize = data_.size(), .pCounterData = data_.data());
  attempt(cupti_.cuptiRangeProfilerCounterDataImageInitialize, clear);
  GPUPROF_PARAMS(
      RangeProfiler_SetConfig, config, .pRangeProfilerObject = profiler_,
      .configSize = plan_->image().size(), .pConfig = plan_->image().data(),
      .counterDataImageSize = data_.size(), .pCounterDataImage = data_.data(),
      .range = CUPTI_AutoRange, .replayMode = CUPTI_KernelReplay,
      .maxRangesPerPass = kMaxRanges, .numNestingLevels = 1,
      .minNestingLevel = 1, .targetNestingLevel = 1);
  attempt(cupti_.cuptiRangeProfilerSetConfig, config);
  GPUPROF_PARAMS(RangeProfiler_Start, start, .pRangeProfilerObject = profiler_);
  started_ = attempt(cupti_.cuptiRangeProfilerStart, start);
}

bool RangeSession::Stop(Attempt& attempt) {
  GPUPROF_PARAMS(RangeProfiler_Stop, stop, .pRangeProfilerObject = profiler_);
  return std::exchange(started_, false) &&
         attempt(cupti_.cuptiRangeProfilerStop, stop) &&
         stop.isAllPassSubmitted != 0;
}

MetricValues RangeSession::StopAndRead(Attempt& attempt) {
  const bool is_complete = Stop(attempt);
  GPUPROF_PARAMS(RangeProfiler_DecodeData, decode,
                 .pRangeProfilerObject = profiler_);
  attempt(cupti_.cuptiRangeProfilerDecodeData, decode);
  GPUPROF_PARAMS(RangeProfiler_GetCounterDataInfo, info,
                 .pCounterDataImage = data_.data(),
                 .counterDataImageSize = data_.size());
  attempt(cupti_.cuptiRangeProfilerGetCounterDataInfo, info);
  if (!is_complete || info.numTotalRanges != 1) return {};
  return plan_->Evaluate(data_, 0, attempt);
}

}  // namespace gpuprof::cupti
