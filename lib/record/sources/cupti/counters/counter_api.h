// The table of CUPTI's functions for hardware counters, and how to call them.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_COUNTER_API_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_COUNTER_API_H_

#include <cupti_activity.h>
#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "record/sources/cupti/libraries.h"

// Declares a struct of parameters, with its size and the given fields.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define GPUPROF_PARAMS(Type, name, ...)                                   \
  CUpti_##Type##_Params name = {                                          \
      .structSize =                                                       \
          std::min(CUpti_##Type##_Params_STRUCT_SIZE,                     \
                   ::gpuprof::cupti::kOldestSize<CUpti_##Type##_Params>), \
      __VA_ARGS__}

namespace gpuprof::cupti {

// CUPTI accepts an older struct, but refuses one that is larger than it knows.
// So those that have grown since CUDA 12.6 are passed as they were then.
template <typename Params>
inline constexpr size_t kOldestSize = SIZE_MAX;
#define GPUPROF_ENDED_WITH(Type, field)                        \
  template <>                                                  \
  inline constexpr size_t kOldestSize<CUpti_##Type##_Params> = \
      CUPTI_PROFILER_STRUCT_SIZE(CUpti_##Type##_Params, field)
GPUPROF_ENDED_WITH(Profiler_GetCounterAvailability, pCounterAvailabilityImage);
GPUPROF_ENDED_WITH(Profiler_Host_GetMetricProperties, metricType);
GPUPROF_ENDED_WITH(Profiler_Host_Initialize, pHostObject);
GPUPROF_ENDED_WITH(RangeProfiler_Enable, pRangeProfilerObject);
#undef GPUPROF_ENDED_WITH

struct CounterApi {
  static absl::StatusOr<CounterApi> Of(const Library& cupti);

  // NOLINTBEGIN(readability-identifier-naming,bugprone-macro-parentheses)
#define FUNCTION(name) decltype(&::name) name = nullptr;
#include "record/sources/cupti/counters/functions.inc"
#undef FUNCTION
  // NOLINTEND(readability-identifier-naming,bugprone-macro-parentheses)
};

// Makes calls until one fails, and keeps why.
class Attempt {
 public:
  template <typename Params>
  bool operator()(CUptiResult (*function)(Params*), Params& params) {
    return ok() && Note(function(&params));
  }
  bool Note(CUptiResult result);
  void Note(const absl::Status& status) { status_.Update(status); }

  [[nodiscard]] bool ok() const { return status_.ok(); }
  [[nodiscard]] const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
};

// The driver must be initialised. Empty after a failure.
std::string ChipOf(const CounterApi& api, uint32_t device, Attempt& attempt);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_COUNTER_API_H_
