// Picks the launches to measure, by the option kernels.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_LAUNCH_CHOICE_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_LAUNCH_CHOICE_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "common/options/metric_options.h"
#include "record/sources/cupti/api.h"
#include "record/sources/cupti/counters/counter_api.h"

namespace gpuprof::cupti {

class LaunchChoice {
 public:
  // Both tables outlive it, and `kernels` is valid.
  LaunchChoice(const Api& api, const CounterApi& functions,
               absl::string_view kernels)
      : api_(api),
        functions_(functions),
        patterns_(common::KernelChoice::Parse(kernels).value()) {}

  // Counts the launch as an invocation. Any thread may call it.
  bool Takes(const CUpti_CallbackData& launch);

 private:
  struct Kernel {
    bool wanted = false;
    std::map<CUcontext, uint64_t> invocations;
  };

  [[nodiscard]] bool WantsName(const std::string& name) const;

  const Api& api_;
  const CounterApi& functions_;
  const common::KernelChoice patterns_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Kernel> kernels_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_LAUNCH_CHOICE_H_
