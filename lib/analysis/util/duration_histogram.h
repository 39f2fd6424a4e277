// Statistics of any number of durations in bounded memory, from a log-linear
// histogram.
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_DURATION_HISTOGRAM_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_DURATION_HISTOGRAM_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "analysis/framework/table.h"
#include "common/format/totals.h"

namespace gpuprof::analysis {

// Count, total, minimum and maximum are exact. Quantiles are exact up to
// kExactCount individual values, and otherwise within 0.8%.
class DurationHistogram {
 public:
  static constexpr size_t kExactCount = 128;

  // Adds one duration. A negative one counts as zero.
  void Add(int64_t ns) {
    const auto value = static_cast<uint64_t>(std::max<int64_t>(ns, 0));
    total_ += value;
    sum_of_squares_ += static_cast<__uint128_t>(value) * value;
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
    if (++count_ > kExactCount && exact_values_.empty()) {
      buckets_.Add(format::DurationBuckets::BucketOf(value));
    } else {
      AddSlowPath(value);
    }
  }

  // Adds the durations of one row of a summary. If the row has several
  // durations and no histogram, quantiles and the standard deviation become
  // unavailable. A sum of MPI polls (calls such as MPI_Test that found nothing)
  // also lacks a minimum and a maximum.
  void Add(const format::Total& total);

  void Serialize(auto& archive) {
    archive(count_, total_, sum_of_squares_, min_, max_, exact_values_,
            buckets_, has_sums_, has_min_max_);
  }

  DurationHistogram& operator+=(const DurationHistogram& other);

  [[nodiscard]] uint64_t count() const { return count_; }
  [[nodiscard]] WideInt total() const { return total_; }
  [[nodiscard]] uint64_t min() const { return min_; }
  [[nodiscard]] uint64_t max() const { return max_; }

  // Requires count() > 0, and that no summed durations were added.
  [[nodiscard]] uint64_t Median() const {
    return (ValueAt((count_ - 1) / 2) + ValueAt(count_ / 2) + 1) / 2;
  }

  // The nearest-rank percentile, with the requirements of Median().
  [[nodiscard]] uint64_t Percentile(uint64_t percent) const {
    return ValueAt(
        count_ - 1 -
        static_cast<uint64_t>(WideInt{count_} * (100 - percent) / 100));
  }

  // Returns the columns count, total_ns, mean_ns, median_ns, p99_ns, min_ns,
  // max_ns and stddev_ns. The terminal shows the count, total, mean and maximum
  // and, with `detailed`, also the median and the minimum.
  static std::vector<Column> Columns(bool detailed);
  // Returns the cells for Columns().
  [[nodiscard]] Row Cells() const;

 private:
  // Stores an exact value, or counts all values in buckets.
  void AddSlowPath(uint64_t value);
  void MoveValuesToBuckets();
  // Returns the value at `index` in sorted order, counting from zero.
  [[nodiscard]] uint64_t ValueAt(uint64_t index) const;
  // The sample standard deviation (divisor n - 1), as in Nsight Systems.
  [[nodiscard]] Cell StandardDeviation() const;

  uint64_t count_ = 0;
  WideInt total_ = 0;
  __uint128_t sum_of_squares_ = 0;
  uint64_t min_ = UINT64_MAX;
  uint64_t max_ = 0;
  std::vector<uint64_t> exact_values_;  // While count_ <= kExactCount.
  format::DurationBuckets buckets_;     // All values but `exact_values_`.
  bool has_sums_ = false;  // Whether durations without a histogram were added.
  bool has_min_max_ = true;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_DURATION_HISTOGRAM_H_
