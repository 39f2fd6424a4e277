// Selects the kernel launches to measure, according to the option kernels: a
// kernel name, or CONTEXT:STREAM:NAME:INVOCATION as in nvprof. The collector in
// kernel_metrics.cc uses it.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_LAUNCH_FILTER_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_LAUNCH_FILTER_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "common/options/metric_options.h"
#include "record/sources/cupti/api.h"
#include "record/sources/cupti/counters/counter_api.h"

namespace gpuprof::cupti {

class LaunchFilter {
 public:
  // `api` and `functions` must outlive this object. `kernels` must be a valid
  // value of the option.
  LaunchFilter(const Api& api, const CounterApi& functions,
               absl::string_view kernels)
      : api_(api),
        functions_(functions),
        patterns_(common::KernelFilter::Parse(kernels).value()) {}

  // Returns whether the launch matches the option. Call it once per launch,
  // because it also counts the kernel's invocations. Thread-safe.
  bool ShouldMeasure(const CUpti_CallbackData& launch);

 private:
  struct Kernel {
    bool name_matches = false;
    std::map<CUcontext, uint64_t> invocations;
  };

  // Whether the option's NAME matches the mangled or the demangled name.
  [[nodiscard]] bool MatchesName(const std::string& name) const;

  const Api& api_;
  const CounterApi& functions_;
  const common::KernelFilter patterns_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Kernel> kernels_;  // By mangled name.
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_LAUNCH_FILTER_H_
