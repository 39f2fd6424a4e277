#include "record/sources/cupti/counters/metric_plan.h"

#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

namespace gpuprof::cupti {

HostObject Chip::Open(const CounterApi& api, Attempt& attempt) const {
  GPUPROF_PARAMS(Profiler_Host_Initialize, made, .profilerType = use,
                 .pChipName = name.c_str(),
                 .pCounterAvailabilityImage =
                     availability.empty() ? nullptr : availability.data());
  if (!attempt(api.cuptiProfilerHostInitialize, made)) return nullptr;
  return {made.pHostObject, [end = api.cuptiProfilerHostDeinitialize](
                                CUpti_Profiler_Host_Object* host) {
            GPUPROF_PARAMS(Profiler_Host_Deinitialize, ended,
                           .pHostObject = host);
            end(&ended);
          }};
}

MetricPlan::MetricPlan(const CounterApi& api, const Chip& chip,
                       absl::Span<const common::MetricSet> sets, Attempt& attempt)
    : api_(api) {
  Choose(chip, sets, attempt);
  Schedule(chip, attempt);
  // Sampling has only one pass, into which Turing does not fit them all.
  while (chip.use == CUPTI_PROFILER_TYPE_PM_SAMPLING && passes_ > 1 &&
         metrics_.size() > 1) {
    metrics_.pop_back();
    Schedule(chip, attempt);
  }
}

void MetricPlan::Schedule(const Chip& chip, Attempt& attempt) {
  host_ = chip.Open(api_, attempt);
  // In one call, or each would get a pass of its own.
  std::vector<const char*> names = Names();
  GPUPROF_PARAMS(Profiler_Host_ConfigAddMetrics, add,
                 .pHostObject = host_.get(), .ppMetricNames = names.data(),
                 .numMetrics = names.size());
  attempt(api_.cuptiProfilerHostConfigAddMetrics, add);
  GPUPROF_PARAMS(Profiler_Host_GetConfigImageSize, size,
                 .pHostObject = host_.get());
  attempt(api_.cuptiProfilerHostGetConfigImageSize, size);
  image_.resize(size.configImageSize);
  GPUPROF_PARAMS(Profiler_Host_GetConfigImage, image,
                 .pHostObject = host_.get(), .configImageSize = image_.size(),
                 .pConfigImage = image_.data());
  attempt(api_.cuptiProfilerHostGetConfigImage, image);
  GPUPROF_PARAMS(Profiler_Host_GetNumOfPasses, passes,
                 .configImageSize = image_.size(),
                 .pConfigImage = image_.data());
  attempt(api_.cuptiProfilerHostGetNumOfPasses, passes);
  passes_ = passes.numOfPasses;
}

void MetricPlan::Choose(const Chip& chip,
                        absl::Span<const common::MetricSet> sets,
                        Attempt& attempt) {
  HostObject trial = chip.Open(api_, attempt);
  for (const common::MetricSet& set : sets) {
    bool any = false;
    for (const std::string& metric : set.metrics) {
      if (!attempt.ok()) return;
      const char* name = metric.c_str();
      GPUPROF_PARAMS(Profiler_Host_ConfigAddMetrics, add,
                     .pHostObject = trial.get(), .ppMetricNames = &name,
                     .numMetrics = 1);
      if (absl::c_linear_search(metrics_, metric)) {
        any = true;
      } else if (api_.cuptiProfilerHostConfigAddMetrics(&add) ==
                 CUPTI_SUCCESS) {
        any = true;
        metrics_.push_back(metric);
      } else {
        // After one name that it does not know, it refuses all.
        trial = chip.Open(api_, attempt);
      }
    }
    if (any) continue;
    attempt.Note(absl::NotFoundError(
        absl::StrCat(chip.name, " has no metric ", set.name,
                     "; gpuprof metrics --all lists those that it has")));
  }
}

std::vector<const char*> MetricPlan::Names() const {
  std::vector<const char*> names;
  names.reserve(metrics_.size());
  for (const std::string& metric : metrics_) names.push_back(metric.c_str());
  return names;
}

MetricValues MetricPlan::Evaluate(const std::vector<uint8_t>& data,
                                  size_t index, Attempt& attempt) const {
  std::vector<const char*> names = Names();
  std::vector<double> numbers(names.size());
  GPUPROF_PARAMS(Profiler_Host_EvaluateToGpuValues, evaluate,
                 .pHostObject = host_.get(), .pCounterDataImage = data.data(),
                 .counterDataImageSize = data.size(), .rangeIndex = index,
                 .ppMetricNames = names.data(), .numMetrics = names.size(),
                 .pMetricValues = numbers.data());
  MetricValues values;
  if (!attempt(api_.cuptiProfilerHostEvaluateToGpuValues, evaluate)) {
    return values;
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (std::isfinite(numbers[i])) values.emplace_back(metrics_[i], numbers[i]);
  }
  return values;
}

}  // namespace gpuprof::cupti
