#include "analysis/util/duration_histogram.h"

#include <cmath>
#include <utility>

namespace gpuprof::analysis {

void DurationHistogram::AddSlowly(uint64_t value) {
  if (count_ <= kExactCount) {
    first_values_.push_back(value);
    return;
  }
  GiveUpFirstValues();
  CountInBucket(BucketOf(value));
}

void DurationHistogram::GiveUpFirstValues() {
  for (const uint64_t first : std::exchange(first_values_, {})) {
    CountInBucket(BucketOf(first));
  }
}

void DurationHistogram::Add(const format::Total& total) {
  if (total.count == 0) return;
  if (total.count == 1) return Add(total.total_ns);
  has_sums_ = true;
  has_extremes_ &= total.kind != format::Total::Kind::kCommEvent;
  count_ += total.count;
  total_ += total.total_ns;
  min_ = std::min<uint64_t>(min_, total.min_ns);
  max_ = std::max<uint64_t>(max_, total.max_ns);
}

DurationHistogram& DurationHistogram::operator+=(const DurationHistogram& other) {
  has_sums_ |= other.has_sums_;
  has_extremes_ &= other.has_extremes_;
  count_ += other.count_;
  total_ += other.total_;
  squares_ += other.squares_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
  first_values_.insert(first_values_.end(), other.first_values_.begin(),
                       other.first_values_.end());
  if (count_ > kExactCount) GiveUpFirstValues();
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

uint64_t DurationHistogram::AtRank(uint64_t rank) const {
  if (count_ <= kExactCount) {
    std::vector<uint64_t> sorted = first_values_;
    std::sort(sorted.begin(), sorted.end());
    return sorted[rank];
  }
  size_t bucket = first_bucket_;
  for (const uint64_t count : buckets_) {
    if (rank < count) break;
    rank -= count;
    ++bucket;
  }
  const size_t shift = std::max<size_t>(bucket >> kBucketBits, 1) - 1;
  const uint64_t lowest = (bucket - (shift << kBucketBits)) << shift;
  return std::clamp(lowest + (uint64_t{1} << shift) / 2, min_, max_);
}

// Of the sample, as Nsight Systems gives it.
Cell DurationHistogram::StandardDeviation() const {
  if (count_ == 1) return Number(0);
  // Taking out the mean's whole part first keeps the subtraction exact.
  const __uint128_t whole = total_ / count_;
  const auto rest = static_cast<uint64_t>(total_ % count_);
  const auto about_whole =
      static_cast<long double>(squares_ - whole * (total_ + rest));
  const auto count = static_cast<long double>(count_);
  const long double about_mean =
      about_whole - std::pow(static_cast<long double>(rest), 2) / count;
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
                has_sums_ ? Cell() : Number(AtRank(count_ - 1 - count_ / 100)),
                NumberIf(has_extremes_, min_), NumberIf(has_extremes_, max_),
                has_sums_ ? Cell() : StandardDeviation()});
  return cells;
}

}  // namespace gpuprof::analysis
