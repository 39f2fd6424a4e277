// The table of those functions, and what their failures mean to a user.
#ifndef GPUPROF_LIB_SOURCES_CUPTI_COUNTERS_COUNTER_API_H_
#define GPUPROF_LIB_SOURCES_CUPTI_COUNTERS_COUNTER_API_H_

#include <cupti_activity.h>
#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include "absl/status/statusor.h"
#include "sources/cupti/libraries.h"

// Declares a struct of parameters, with its size and the given fields.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define GPUPROF_PARAMS(Type, name, ...) \
  CUpti_##Type##_Params name = {        \
      .structSize = CUpti_##Type##_Params_STRUCT_SIZE, __VA_ARGS__}

namespace gpuprof::cupti {

struct CounterApi {
  static absl::StatusOr<CounterApi> Of(const Library& cupti);

  // NOLINTBEGIN(readability-identifier-naming,bugprone-macro-parentheses)
#define FUNCTION(name) decltype(&::name) name = nullptr;
#include "sources/cupti/counters/functions.inc"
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

#endif  // GPUPROF_LIB_SOURCES_CUPTI_COUNTERS_COUNTER_API_H_
