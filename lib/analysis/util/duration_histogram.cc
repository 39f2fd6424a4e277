// Computes the statistics of a DurationHistogram (mean, quantiles and standard
// deviation) and presents them as table cells. The first kExactCount durations
// are stored exactly; with more, all are counted in log-linear buckets.
#include "analysis/util/duration_histogram.h"

#include <cmath>
#include <utility>

namespace gpuprof::analysis {

void DurationHistogram::AddSlowPath(uint64_t value) {
  if (count_ <= kExactCount) {
    exact_values_.push_back(value);
    return;
  }
  MoveValuesToBuckets();
  CountInBucket(BucketOf(value));
}

void DurationHistogram::MoveValuesToBuckets() {
  for (const uint64_t value : std::exchange(exact_values_, {})) {
    CountInBucket(BucketOf(value));
  }
}

void DurationHistogram::Add(const format::Total& total) {
  if (total.count == 0) return;
  if (total.count == 1) return Add(total.total_ns);
  has_sums_ = true;
  has_min_max_ &= total.kind != format::Total::Kind::kCommEvent;
  count_ += total.count;
  total_ += total.total_ns;
  min_ = std::min<uint64_t>(min_, total.min_ns);
  max_ = std::max<uint64_t>(max_, total.max_ns);
}

DurationHistogram& DurationHistogram::operator+=(
    const DurationHistogram& other) {
  has_sums_ |= other.has_sums_;
  has_min_max_ &= other.has_min_max_;
  count_ += other.count_;
  total_ += other.total_;
  sum_of_squares_ += other.sum_of_squares_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
  exact_values_.insert(exact_values_.end(), other.exact_values_.begin(),
                       other.exact_values_.end());
  if (count_ > kExactCount) MoveValuesToBuckets();
  for (size_t i = 0; i < other.buckets_.size(); ++i) {
    CountInBucket(other.first_bucket_ + i, other.buckets_[i]);
  }
  return *this;
}

void DurationHistogram::CountInBucket(size_t bucket, uint64_t count) {
  if (buckets_.empty()) first_bucket_ = bucket;
  if (bucket < first_bucket_) {
    buckets_.insert(buckets_.begin(), first_bucket_ - bucket, 0);
    first_bucket_ = bucket;
  }
  buckets_.resize(std::max(buckets_.size(), bucket - first_bucket_ + 1));
  buckets_[bucket - first_bucket_] += count;
}

uint64_t DurationHistogram::ValueAt(uint64_t index) const {
  if (count_ <= kExactCount) {
    std::vector<uint64_t> sorted = exact_values_;
    std::sort(sorted.begin(), sorted.end());
    return sorted[index];
  }
  size_t bucket = first_bucket_;
  for (const uint64_t count : buckets_) {
    if (index < count) break;
    index -= count;
    ++bucket;
  }
  // Invert BucketOf, and return the middle of the bucket.
  const size_t shift = std::max<size_t>(bucket >> kBucketBits, 1) - 1;
  const uint64_t lowest = (bucket - (shift << kBucketBits)) << shift;
  return std::clamp(lowest + (uint64_t{1} << shift) / 2, min_, max_);
}

Cell DurationHistogram::StandardDeviation() const {
  if (count_ == 1) return Number(0);
  // First sum the squared deviations from floor(mean), which is exact in
  // integers. Then correct for the mean's fraction:
  //
  //   sum((x - mean)^2) = sum((x - floor(mean))^2) - remainder^2 / count
  const __uint128_t floor_mean = total_ / count_;
  const auto remainder = static_cast<uint64_t>(total_ % count_);
  const auto about_floor = static_cast<long double>(
      sum_of_squares_ - floor_mean * (total_ + remainder));
  const auto count = static_cast<long double>(count_);
  const long double about_mean =
      about_floor - std::pow(static_cast<long double>(remainder), 2) / count;
  return Number(
      std::llround(std::sqrt(std::max(about_mean, 0.0L) / (count - 1))));
}

std::vector<Column> DurationHistogram::Columns(bool detailed) {
  const auto if_detailed = [detailed](absl::string_view heading) {
    return detailed ? heading : "";
  };
  return {{"count", Unit::kCount, "Count"},
          {"total_ns", Unit::kNs, "Total"},
          {"mean_ns", Unit::kNs, "Mean"},
          {"median_ns", Unit::kNs, if_detailed("Median")},
          {"p99_ns", Unit::kNs},
          {"min_ns", Unit::kNs, if_detailed("Min")},
          {"max_ns", Unit::kNs, "Max"},
          {"stddev_ns", Unit::kNs}};
}

Row DurationHistogram::Cells() const {
  Row cells = {Number(count_), Number(total_)};
  if (count_ == 0) {
    cells.resize(Columns(false).size());
    return cells;
  }
  cells.insert(cells.end(),
               {Number((total_ + count_ / 2) / count_),
                has_sums_ ? Cell() : Number(Median()),
                has_sums_ ? Cell() : Number(ValueAt(count_ - 1 - count_ / 100)),
                NumberIf(has_min_max_, min_), NumberIf(has_min_max_, max_),
                has_sums_ ? Cell() : StandardDeviation()});
  return cells;
}

}  // namespace gpuprof::analysis
