// The options that choose hardware counters, and the kernels to read them for.
#ifndef GPUPROF_LIB_COMMON_OPTIONS_METRIC_OPTIONS_H_
#define GPUPROF_LIB_COMMON_OPTIONS_METRIC_OPTIONS_H_

#include <regex.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuprof::common {

// A chip may lack any of a set's metrics, but not all.
struct MetricSet {
  std::string name;
  absl::string_view purpose;
  std::vector<std::string> metrics;
};

std::vector<MetricSet> NamedMetricSets();
// What the option sample_gpu reads.
MetricSet ActivityMetrics();
// One of NVIDIA's names makes a set of its own.
std::optional<std::vector<MetricSet>> ParseMetrics(absl::string_view text);

class KernelChoice {
 public:
  static std::optional<KernelChoice> Parse(absl::string_view text);

  // It is enough that a part of the name matches.
  [[nodiscard]] bool WantsName(const std::string& name) const;
  // A kernel's invocations count from 1.
  [[nodiscard]] bool WantsLaunch(uint32_t context, uint32_t stream,
                                 uint64_t invocation) const;

 private:
  enum Field : uint8_t { kContext, kStream, kName, kInvocation, kFields };

  [[nodiscard]] bool Matches(Field field, const std::string& text) const;

  // Null takes all.
  std::array<std::shared_ptr<regex_t>, kFields> patterns_;
};

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OPTIONS_METRIC_OPTIONS_H_
