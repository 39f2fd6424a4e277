// The table of CUPTI's hardware counter functions, which are looked up at run
// time, and helpers for calling them.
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

// Declares the variable `name` of type CUpti_<Type>_Params, and initializes its
// structSize and the given fields.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define GPUPROF_PARAMS(Type, name, ...)                                   \
  CUpti_##Type##_Params name = {                                          \
      .structSize =                                                       \
          std::min(CUpti_##Type##_Params_STRUCT_SIZE,                     \
                   ::gpuprof::cupti::kOldestSize<CUpti_##Type##_Params>), \
      __VA_ARGS__}

namespace gpuprof::cupti {

// CUPTI accepts an older version of a parameter struct, but rejects one that is
// larger than it knows. So structs that have grown since CUDA 12.6 are passed
// with their 12.6 size. GPUPROF_ENDED_WITH names their last field in 12.6.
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

// Has one function pointer for each entry of functions.inc, under CUPTI's name.
struct CounterApi {
  // Returns Unavailable if this CUPTI lacks any of the functions.
  static absl::StatusOr<CounterApi> Of(const Library& cupti);

  // NOLINTBEGIN(readability-identifier-naming,bugprone-macro-parentheses)
#define FUNCTION(name) decltype(&::name) name = nullptr;
#include "record/sources/cupti/counters/functions.inc"
#undef FUNCTION
  // NOLINTEND(readability-identifier-naming,bugprone-macro-parentheses)
};

// A sequence of CUPTI calls that stops at the first error and keeps its status.
// Later calls are skipped, so the caller needs to check only at the end.
class Attempt {
 public:
  // Calls `function` unless an earlier call failed. Returns ok().
  template <typename Params>
  bool operator()(CUptiResult (*function)(Params*), Params& params) {
    return ok() && Check(function(&params));
  }
  // Records the result of a call that the caller made itself. Returns ok().
  bool Check(CUptiResult result);
  void Check(const absl::Status& status) { status_.Update(status); }

  [[nodiscard]] bool ok() const { return status_.ok(); }
  [[nodiscard]] const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
};

// Returns the name of the device's chip, such as "GH100", or "" after a
// failure. The driver must be initialized.
std::string ChipOf(const CounterApi& api, uint32_t device, Attempt& attempt);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_COUNTER_API_H_
