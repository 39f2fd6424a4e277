// Builds CUPTI's counter configuration (the config image) for the requested
// metrics that a GPU chip has, and computes metric values from the collected
// counter data. `attempt` makes CUPTI calls until the first one fails; it and
// GPUPROF_PARAMS are in counter_api.h.
#include "record/sources/cupti/counters/metric_plan.h"

#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

namespace gpuprof::cupti {

HostObject Chip::Open(const CounterApi& api, Attempt& attempt) const {
  GPUPROF_PARAMS(Profiler_Host_Initialize, init, .profilerType = profiler_type,
                 .pChipName = name.c_str(),
                 .pCounterAvailabilityImage =
                     availability.empty() ? nullptr : availability.data());
  if (!attempt(api.cuptiProfilerHostInitialize, init)) return nullptr;
  return {init.pHostObject, [deinitialize = api.cuptiProfilerHostDeinitialize](
                                CUpti_Profiler_Host_Object* host) {
            GPUPROF_PARAMS(Profiler_Host_Deinitialize, params,
                           .pHostObject = host);
            deinitialize(&params);
          }};
}

MetricPlan::MetricPlan(const CounterApi& api, const Chip& chip,
                       absl::Span<const common::MetricSet> sets,
                       Attempt& attempt)
    : api_(api) {
  SelectMetrics(chip, sets, attempt);
  BuildConfigImage(chip, attempt);
  // PM sampling allows only one pass. On Turing the metrics do not all fit, so
  // the last ones are dropped.
  while (chip.profiler_type == CUPTI_PROFILER_TYPE_PM_SAMPLING && passes_ > 1 &&
         metrics_.size() > 1) {
    metrics_.pop_back();
    BuildConfigImage(chip, attempt);
  }
}

void MetricPlan::BuildConfigImage(const Chip& chip, Attempt& attempt) {
  host_ = chip.Open(api_, attempt);
  // Adds all metrics in one call. Otherwise each would get a pass of its own.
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

void MetricPlan::SelectMetrics(const Chip& chip,
                               absl::Span<const common::MetricSet> sets,
                               Attempt& attempt) {
  HostObject trial = chip.Open(api_, attempt);
  for (const common::MetricSet& set : sets) {
    bool has_metric = false;
    for (const std::string& metric : set.metrics) {
      if (!attempt.ok()) return;
      const char* name = metric.c_str();
      GPUPROF_PARAMS(Profiler_Host_ConfigAddMetrics, add,
                     .pHostObject = trial.get(), .ppMetricNames = &name,
                     .numMetrics = 1);
      if (absl::c_linear_search(metrics_, metric)) {
        has_metric = true;
      } else if (api_.cuptiProfilerHostConfigAddMetrics(&add) ==
                 CUPTI_SUCCESS) {
        has_metric = true;
        metrics_.push_back(metric);
      } else {
        // After one unknown name, a host object rejects all further metrics.
        trial = chip.Open(api_, attempt);
      }
    }
    if (has_metric) continue;
    attempt.Check(absl::NotFoundError(
        absl::StrCat(chip.name, " has no metric ", set.name,
                     "; gpuprof metrics --all lists the available ones")));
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
