// Statistics of any number of durations in bounded memory, from a log-linear
// histogram.
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_DURATION_HISTOGRAM_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_DURATION_HISTOGRAM_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "analysis/framework/table.h"
#include "common/format/totals.h"

namespace gpuprof::analysis {

// Count, total, minimum and maximum are exact. Quantiles are exact up to
// kExactCount values, and within 0.8% beyond.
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
    // A bucket below `first_bucket_` wraps around, and takes the slow path.
    const size_t offset = BucketOf(value) - first_bucket_;
    if (++count_ > kExactCount && offset < buckets_.size()) {
      ++buckets_[offset];
    } else {
      AddSlowPath(value);
    }
  }

  // Adds durations that the trace holds only as a sum. Unless the sum is of a
  // single duration, quantiles and the standard deviation become unavailable. A
  // sum of MPI polls (calls such as MPI_Test that found nothing) also lacks a
  // minimum and a maximum.
  void Add(const format::Total& total);

  void Serialize(auto& archive) {
    archive(count_, total_, sum_of_squares_, min_, max_, exact_values_,
            first_bucket_, buckets_, has_sums_, has_min_max_);
  }

  DurationHistogram& operator+=(const DurationHistogram& other);

  [[nodiscard]] uint64_t count() const { return count_; }
  [[nodiscard]] WideInt total() const { return total_; }
  [[nodiscard]] uint64_t min() const { return min_; }

  // Requires count() > 0, and that no summed durations were added.
  [[nodiscard]] uint64_t Median() const {
    return (ValueAt((count_ - 1) / 2) + ValueAt(count_ / 2) + 1) / 2;
  }

  // Returns the columns count, total_ns, mean_ns, median_ns, p99_ns, min_ns,
  // max_ns and stddev_ns. The terminal shows the count, total, mean and maximum
  // and, with `detailed`, also the median and the minimum.
  static std::vector<Column> Columns(bool detailed);
  // Returns the cells for Columns().
  [[nodiscard]] Row Cells() const;

 private:
  static constexpr int kBucketBits = 6;  // 64 buckets per power of two.

  // Values below 128 get a bucket each. A larger value keeps its 7 leading
  // bits, so bucket width <= value / 64, and the middle of a bucket is within
  // 0.8% of every value in it.
  static size_t BucketOf(uint64_t value) {
    const int shift =
        std::max(63 - std::countl_zero(value | 1) - kBucketBits, 0);
    return (static_cast<size_t>(shift) << kBucketBits) + (value >> shift);
  }

  // Stores an exact value, or grows `buckets_` for it.
  void AddSlowPath(uint64_t value);
  void CountInBucket(size_t bucket, uint64_t count = 1);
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
  // buckets_[i] is the count of bucket number first_bucket_ + i.
  size_t first_bucket_ = 0;
  std::vector<uint64_t> buckets_;
  bool has_sums_ = false;  // Whether summed durations were added.
  bool has_min_max_ = true;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_DURATION_HISTOGRAM_H_
