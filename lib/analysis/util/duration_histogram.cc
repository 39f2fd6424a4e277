// Computes the statistics of a DurationHistogram (mean, quantiles and standard
// deviation) and presents them as table cells. The first kExactCount durations
// are stored exactly; with more, all are counted in log-linear buckets.
#include "analysis/util/duration_histogram.h"

#include <cmath>
#include <utility>

namespace gpuprof::analysis {

using format::DurationBuckets;

void DurationHistogram::AddSlowPath(uint64_t value) {
  exact_values_.push_back(value);
  if (count_ > kExactCount) MoveValuesToBuckets();
}

void DurationHistogram::MoveValuesToBuckets() {
  for (const uint64_t value : std::exchange(exact_values_, {})) {
    buckets_.Add(DurationBuckets::BucketOf(value));
  }
}

void DurationHistogram::Add(const format::Total& total) {
  if (total.count == 0) return;
  if (total.count == 1) return Add(total.total_ns);
  has_sums_ |= total.buckets.empty();
  has_min_max_ &= total.kind != format::Total::Kind::kCommEvent;
  count_ += total.count;
  total_ += total.total_ns;
  min_ = std::min<uint64_t>(min_, total.min_ns);
  max_ = std::max<uint64_t>(max_, total.max_ns);
  for (const auto& [bucket, count] : total.buckets) buckets_.Add(bucket, count);
  // sum(x^2) = count * variance + sum(x)^2 / count. The quotient is rounded up,
  // so that the variance that is derived from it is never negative.
  const auto square = [](__uint128_t value) { return value * value; };
  sum_of_squares_ += square(total.stddev_ns) * total.count +
                     (square(total.total_ns) + total.count - 1) / total.count;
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
  buckets_ += other.buckets_;
  return *this;
}

uint64_t DurationHistogram::ValueAt(uint64_t index) const {
  if (exact_values_.size() == count_) {
    std::vector<uint64_t> sorted = exact_values_;
    std::sort(sorted.begin(), sorted.end());
    return sorted[index];
  }
  DurationBuckets all = buckets_;
  for (const uint64_t value : exact_values_) {
    all.Add(DurationBuckets::BucketOf(value));
  }
  return std::min(std::max(all.ValueAt(index), min_), max_);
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
  const auto if_detailed = [detailed](const char* heading) {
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
                has_sums_ ? Cell() : Number(Percentile(99)),
                NumberIf(has_min_max_, min_), NumberIf(has_min_max_, max_),
                has_sums_ ? Cell() : StandardDeviation()});
  return cells;
}

}  // namespace gpuprof::analysis
