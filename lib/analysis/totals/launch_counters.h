// What the hardware counters of one launch come to. Each figure is nothing
// where its counters were not read.
#ifndef GPUPROF_LIB_ANALYSIS_TOTALS_LAUNCH_COUNTERS_H_
#define GPUPROF_LIB_ANALYSIS_TOTALS_LAUNCH_COUNTERS_H_

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "common/format/hw_counter_names.h"
#include "common/format/probes.h"
#include "reader/model/name_table.h"

namespace gpuprof::analysis {

using Figure = std::optional<double>;

// A figure of several launches, in which only those count that have it.
struct WeightedMean {
  void Serialize(auto& archive) { archive(sum, weight); }

  void Add(Figure value, Figure by = 1) {
    if (!value || !by || *by <= 0) return;
    sum += *value * *by;
    weight += *by;
  }
  // It comes to the sum of the parts over the sum of the wholes.
  void AddRatio(Figure part, Figure whole) {
    if (part && whole && *whole > 0) Add(*part / *whole, whole);
  }
  WeightedMean& operator+=(const WeightedMean& other) {
    sum += other.sum;
    weight += other.weight;
    return *this;
  }
  [[nodiscard]] Figure value() const {
    return weight > 0 ? Figure(sum / weight) : std::nullopt;
  }

  double sum = 0;
  double weight = 0;
};

class LaunchCounters {
 public:
  LaunchCounters(const format::HwCounterSample& launch,
                 const reader::NameTable& names);

  Figure operator[](absl::string_view metric) const;
  // Of a metric in percent.
  [[nodiscard]] Figure Share(absl::string_view metric) const;

  [[nodiscard]] Figure Seconds() const;
  [[nodiscard]] Figure DramBytes() const;
  [[nodiscard]] Figure PeakBytesPerSecond() const;
  // Without those of the tensor cores.
  [[nodiscard]] Figure Flops(const format::metric::Precision& precision) const;
  [[nodiscard]] Figure PeakFlopsPerSecond(
      const format::metric::Precision& precision) const;
  // The arguments are those of metric::Sectors.
  [[nodiscard]] Figure RemoteBytes(absl::string_view aperture,
                                   absl::string_view operation) const;

 private:
  absl::flat_hash_map<absl::string_view, double> values_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TOTALS_LAUNCH_COUNTERS_H_
