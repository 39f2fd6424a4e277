// Derives quantities such as bytes and FLOPs from the hardware counters of one
// kernel launch, and averages them over launches.
#ifndef GPUPROF_LIB_ANALYSIS_TOTALS_LAUNCH_COUNTERS_H_
#define GPUPROF_LIB_ANALYSIS_TOTALS_LAUNCH_COUNTERS_H_

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "common/format/hw_counter_names.h"
#include "common/format/probes.h"
#include "reader/model/name_table.h"

namespace gpuprof::analysis {

// Holds nullopt if the counters that the value needs were not collected.
using MetricValue = std::optional<double>;

// The weighted mean of a value over several launches. Launches that lack the
// value are ignored.
struct WeightedMean {
  void Serialize(auto& archive) { archive(sum, weight); }

  void Add(MetricValue value, MetricValue value_weight = 1) {
    if (!value || !value_weight || *value_weight <= 0) return;
    sum += *value * *value_weight;
    weight += *value_weight;
  }
  // Weights each ratio by its denominator, so that the mean is sum(part) /
  // sum(whole).
  void AddRatio(MetricValue part, MetricValue whole) {
    if (part && whole && *whole > 0) Add(*part / *whole, whole);
  }
  WeightedMean& operator+=(const WeightedMean& other) {
    sum += other.sum;
    weight += other.weight;
    return *this;
  }
  [[nodiscard]] MetricValue value() const {
    return weight > 0 ? MetricValue(sum / weight) : std::nullopt;
  }

  double sum = 0;
  double weight = 0;
};

// The counters of one launch. `names` must outlive the object.
class LaunchCounters {
 public:
  LaunchCounters(const format::HwCounterSample& launch,
                 const reader::NameTable& names);

  // Returns the raw value of a metric, by its CUPTI name.
  MetricValue operator[](absl::string_view metric) const;
  // Returns a metric that is in percent as a fraction from 0 to 1.
  [[nodiscard]] MetricValue Share(absl::string_view metric) const;

  // The kernel's duration.
  [[nodiscard]] MetricValue Seconds() const;
  // The bytes read from and written to device memory.
  [[nodiscard]] MetricValue DramBytes() const;
  // The peak bandwidth of device memory, at the measured memory clock.
  [[nodiscard]] MetricValue PeakBytesPerSecond() const;
  // The floating-point operations executed, excluding those of tensor cores.
  [[nodiscard]] MetricValue Flops(
      const format::metric::Precision& precision) const;
  // The peak rate of such operations, at the measured SM clock.
  [[nodiscard]] MetricValue PeakFlopsPerSecond(
      const format::metric::Precision& precision) const;
  // The bytes accessed in host or peer memory. `aperture` is "sysmem" or
  // "peer", and `operation` is "read" or "write".
  [[nodiscard]] MetricValue RemoteBytes(absl::string_view aperture,
                                        absl::string_view operation) const;

 private:
  absl::flat_hash_map<absl::string_view, double> values_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TOTALS_LAUNCH_COUNTERS_H_
