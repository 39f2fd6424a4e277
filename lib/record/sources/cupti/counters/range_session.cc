#include "record/sources/cupti/counters/range_session.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace gpuprof::cupti {
namespace {

// These are counted for the whole GPU, and all others for a context.
bool IsOfALink(absl::string_view metric) {
  return absl::StartsWith(metric, "nvl") || absl::StartsWith(metric, "c2c") ||
         absl::StartsWith(metric, "pcie");
}

}  // namespace

Chip RangeSession::ChipFor(absl::Span<const common::MetricSet> sets,
                           Attempt& attempt) const {
  bool of_links = false;
  bool of_context = false;
  for (const common::MetricSet& set : sets) {
    for (const std::string& metric : set.metrics) {
      (IsOfALink(metric) ? of_links : of_context) = true;
    }
  }
  if (of_links && of_context) {
    attempt.Note(absl::InvalidArgumentError(
        "the metrics of NVLink, C2C and PCIe need a run without others"));
  }
  Chip chip = {ChipOf(cupti_, device_, attempt)};
  // What is available to a context lacks the links.
  if (of_links) return chip;
  GPUPROF_PARAMS(Profiler_GetCounterAvailability, available, .ctx = context_);
  chip.AskWhatIsAvailable(cupti_.cuptiProfilerGetCounterAvailability, available,
                          attempt);
  return chip;
}

void RangeSession::Enable(absl::Span<const common::MetricSet> sets,
                          bool may_replay, Attempt& attempt) {
  const Chip chip = ChipFor(sets, attempt);
  plan_ = std::make_unique<MetricPlan>(cupti_, chip, sets, attempt);
  if (plan_->passes() > 1 && !may_replay) {
    attempt.Note(absl::FailedPreconditionError(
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
      .maxNumOfRanges = kRoomForRanges, .maxNumRangeTreeNodes = kRoomForRanges);
  attempt(cupti_.cuptiRangeProfilerGetCounterDataSize, size);
  data_.resize(size.counterDataSize);
}

void RangeSession::Disable() {
  if (profiler_ == nullptr) return;
  Attempt whatever_comes;
  Stop(whatever_comes);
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
      .maxRangesPerPass = kRoomForRanges, .numNestingLevels = 1,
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
  const bool whole = Stop(attempt);
  GPUPROF_PARAMS(RangeProfiler_DecodeData, decode,
                 .pRangeProfilerObject = profiler_);
  attempt(cupti_.cuptiRangeProfilerDecodeData, decode);
  GPUPROF_PARAMS(RangeProfiler_GetCounterDataInfo, info,
                 .pCounterDataImage = data_.data(),
                 .counterDataImageSize = data_.size());
  attempt(cupti_.cuptiRangeProfilerGetCounterDataInfo, info);
  if (!whole || info.numTotalRanges != 1) return {};
  return plan_->Evaluate(data_, 0, attempt);
}

}  // namespace gpuprof::cupti
