// Turns metric names into the counter configuration for a GPU chip, and
// evaluates the collected counter data into metric values. It uses CUPTI's host
// API, and so needs no GPU. RangeSession and the device sampler each build a
// plan, pass its image() to CUPTI, and give the data that comes back to
// Evaluate.
//
// An Attempt (counter_api.h) runs a series of CUPTI calls, as in
// attempt(function, parameters), and keeps the first error.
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

// The GPU chip, and the kind of profiling, for which metrics are planned.
struct Chip {
  // Creates a CUPTI host object for this chip. Returns null after a failure.
  HostObject Open(const CounterApi& api, Attempt& attempt) const;

  // Fills `availability` by calling `query` twice: for the size, then for the
  // data.
  template <typename Params>
  void QueryAvailability(CUptiResult (*query)(Params*), Params params,
                         Attempt& attempt) {
    attempt(query, params);
    availability.resize(params.counterAvailabilityImageSize);
    params.pCounterAvailabilityImage = availability.data();
    attempt(query, params);
  }

  std::string name;  // Such as "GH100".
  CUpti_ProfilerType profiler_type = CUPTI_PROFILER_TYPE_RANGE_PROFILER;
  // CUPTI's counter availability image. Empty means all counters of the chip.
  std::vector<uint8_t> availability;
};

// Pairs of metric name and value.
using MetricValues = std::vector<std::pair<std::string, double>>;

class MetricPlan {
 public:
  // Plans the metrics of `sets` that the chip has. A set is the list of metrics
  // that one name in the option `metrics` stands for. Fails if the chip has no
  // metric of some set. `api` must outlive the plan, and the plan is unusable
  // if `attempt` has failed.
  MetricPlan(const CounterApi& api, const Chip& chip,
             absl::Span<const common::MetricSet> sets, Attempt& attempt);

  [[nodiscard]] const std::vector<std::string>& metrics() const {
    return metrics_;
  }
  [[nodiscard]] std::vector<const char*> Names() const;
  // CUPTI's config image.
  [[nodiscard]] const std::vector<uint8_t>& image() const { return image_; }
  // How many times a kernel must run to collect all the metrics.
  [[nodiscard]] size_t passes() const { return passes_; }

  // Evaluates entry number `index` of a counter data image, CUPTI's buffer of
  // raw counter values. An entry is one measured kernel (a range, in CUPTI's
  // terms) or one sample. Metrics without a finite value are left out.
  MetricValues Evaluate(const std::vector<uint8_t>& data, size_t index,
                        Attempt& attempt) const;

 private:
  // Fills metrics_, without duplicates. A metric exists on the chip if a trial
  // host object accepts it.
  void SelectMetrics(const Chip& chip, absl::Span<const common::MetricSet> sets,
                     Attempt& attempt);
  // Sets host_, image_ and passes_ for the current metrics_.
  void BuildConfigImage(const Chip& chip, Attempt& attempt);

  const CounterApi& api_;
  HostObject host_;
  std::vector<std::string> metrics_;
  std::vector<uint8_t> image_;
  size_t passes_ = 0;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_METRIC_PLAN_H_
