// What a chip has to count for some metrics, and how their values follow. It
// needs no GPU.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_METRIC_PLAN_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_METRIC_PLAN_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "common/options/metric_options.h"
#include "record/sources/cupti/counters/counter_api.h"

namespace gpuprof::cupti {

using HostObject = std::shared_ptr<CUpti_Profiler_Host_Object>;

struct Chip {
  // Null after a failure.
  HostObject Open(const CounterApi& api, Attempt& attempt) const;

  // The first call tells the size.
  template <typename Params>
  void AskWhatIsAvailable(CUptiResult (*ask)(Params*), Params params,
                          Attempt& attempt) {
    attempt(ask, params);
    availability.resize(params.counterAvailabilityImageSize);
    params.pCounterAvailabilityImage = availability.data();
    attempt(ask, params);
  }

  std::string name;
  CUpti_ProfilerType use = CUPTI_PROFILER_TYPE_RANGE_PROFILER;
  std::vector<uint8_t> availability;  // Empty for all that such a chip has.
};

using MetricValues = std::vector<std::pair<std::string, double>>;

class MetricPlan {
 public:
  // `api` outlives it. It is of no use after a failure.
  MetricPlan(const CounterApi& api, const Chip& chip,
             absl::Span<const common::MetricSet> sets, Attempt& attempt);

  [[nodiscard]] const std::vector<std::string>& metrics() const {
    return metrics_;
  }
  [[nodiscard]] std::vector<const char*> Names() const;
  [[nodiscard]] const std::vector<uint8_t>& image() const { return image_; }
  [[nodiscard]] size_t passes() const { return passes_; }

  // Of one range or sample in the counters' data.
  MetricValues Evaluate(const std::vector<uint8_t>& data, size_t index,
                        Attempt& attempt) const;

 private:
  void Choose(const Chip& chip, absl::Span<const common::MetricSet> sets,
              Attempt& attempt);
  void Schedule(const Chip& chip, Attempt& attempt);

  const CounterApi& api_;
  HostObject host_;
  std::vector<std::string> metrics_;
  std::vector<uint8_t> image_;
  size_t passes_ = 0;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_METRIC_PLAN_H_
