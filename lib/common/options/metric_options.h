// Parses the options `metrics`, which selects the GPU hardware counters to
// read, and `kernels`, which selects the kernel launches to read them for.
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

// A named group of hardware metrics, such as "roofline". A set is usable on a
// chip that supports at least one of its metrics.
struct MetricSet {
  std::string name;
  absl::string_view purpose;         // Shown by `gpuprof metrics`.
  std::vector<std::string> metrics;  // By NVIDIA's names.
};

// The predefined sets that the option `metrics` accepts by name.
std::vector<MetricSet> NamedMetricSets();
// The metrics that the option `sample_gpu` samples.
MetricSet ActivityMetrics();
// Parses a comma-separated list of set names and NVIDIA metric names. Each
// NVIDIA name becomes a set of one metric. Returns nullopt for an unknown name.
std::optional<std::vector<MetricSet>> ParseMetrics(absl::string_view text);

// The parsed option `kernels`: NAME, or CONTEXT:STREAM:NAME:INVOCATION as in
// nvprof. Each field is a POSIX extended regular expression.
class KernelFilter {
 public:
  // Returns nullopt if a regular expression is invalid.
  static std::optional<KernelFilter> Parse(absl::string_view text);

  // Whether the NAME pattern matches any part of the kernel's name.
  [[nodiscard]] bool WantsName(const std::string& name) const;
  // Whether the three numeric patterns match in full. `invocation` counts the
  // launches of a kernel, from 1.
  [[nodiscard]] bool WantsLaunch(uint32_t context, uint32_t stream,
                                 uint64_t invocation) const;

 private:
  enum Field : uint8_t { kContext, kStream, kName, kInvocation, kFieldCount };

  [[nodiscard]] bool Matches(Field field, const std::string& text) const;

  // Indexed by Field. A null pattern matches everything.
  std::array<std::shared_ptr<regex_t>, kFieldCount> patterns_;
};

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OPTIONS_METRIC_OPTIONS_H_
