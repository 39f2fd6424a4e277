// The statistics of many durations, in bounded memory.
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

  void Add(int64_t ns) {
    const auto value = static_cast<uint64_t>(std::max<int64_t>(ns, 0));
    total_ += value;
    squares_ += static_cast<__uint128_t>(value) * value;
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
    const size_t offset = BucketOf(value) - first_bucket_;
    if (++count_ > kExactCount && offset < buckets_.size()) {
      ++buckets_[offset];
    } else {
      AddSlowly(value);
    }
  }

  // Sums have no quantiles, and those of polls no extremes.
  void Add(const format::Total& total);

  void Serialize(auto& archive) {
    archive(count_, total_, squares_, min_, max_, first_values_, first_bucket_,
            buckets_, has_sums_, has_extremes_);
  }

  DurationHistogram& operator+=(const DurationHistogram& other);

  [[nodiscard]] uint64_t count() const { return count_; }
  [[nodiscard]] WideInt total() const { return total_; }
  [[nodiscard]] uint64_t min() const { return min_; }

  // There must be a value, and no sums.
  [[nodiscard]] uint64_t Median() const {
    return (AtRank((count_ - 1) / 2) + AtRank(count_ / 2) + 1) / 2;
  }

  // count, total_ns, mean_ns, median_ns, p99_ns, min_ns, max_ns, stddev_ns.
  // The terminal shows `detailed` ones in full, and others in brief.
  static std::vector<Column> Columns(bool detailed);
  [[nodiscard]] Row Cells() const;

 private:
  static constexpr int kBucketBits = 6;  // 64 buckets to a doubling.

  static size_t BucketOf(uint64_t value) {
    const int shift =
        std::max(63 - std::countl_zero(value | 1) - kBucketBits, 0);
    return (static_cast<size_t>(shift) << kBucketBits) + (value >> shift);
  }

  void AddSlowly(uint64_t value);
  void CountInBucket(size_t bucket, uint64_t count = 1);
  void GiveUpFirstValues();
  // The value with `rank` smaller ones.
  [[nodiscard]] uint64_t AtRank(uint64_t rank) const;
  [[nodiscard]] Cell StandardDeviation() const;

  uint64_t count_ = 0;
  WideInt total_ = 0;
  __uint128_t squares_ = 0;
  uint64_t min_ = UINT64_MAX;
  uint64_t max_ = 0;
  std::vector<uint64_t> first_values_;
  size_t first_bucket_ = 0;
  std::vector<uint64_t> buckets_;
  bool has_sums_ = false;
  bool has_extremes_ = true;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_DURATION_HISTOGRAM_H_
