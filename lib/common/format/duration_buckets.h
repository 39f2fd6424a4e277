// A log-linear histogram of durations. The recorder keeps one for each row of a
// summary, and the reports compute quantiles from the same buckets.
#ifndef GPUPROF_LIB_COMMON_FORMAT_DURATION_BUCKETS_H_
#define GPUPROF_LIB_COMMON_FORMAT_DURATION_BUCKETS_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace gpuprof::format {

class DurationBuckets {
 public:
  // Values below 128 get a bucket each. A larger value keeps its 7 leading
  // bits, so bucket width <= value / 64, and the middle of a bucket is within
  // 0.8% of every value in it.
  static size_t BucketOf(uint64_t value) {
    const int shift =
        std::max(63 - std::countl_zero(value | 1) - kBucketBits, 0);
    return (static_cast<size_t>(shift) << kBucketBits) + (value >> shift);
  }

  // Counts `count` more values in `bucket`.
  void Add(size_t bucket, uint64_t count = 1) {
    // For a bucket below `first_`, the subtraction wraps around.
    if (bucket - first_ >= counts_.size()) [[unlikely]] {
      MakeRoomFor(bucket);
    }
    counts_[bucket - first_] += count;
  }
  DurationBuckets& operator+=(const DurationBuckets& other) {
    other.ForEach([this](size_t bucket, uint64_t n) { Add(bucket, n); });
    return *this;
  }

  // Calls visit(bucket, count) for each non-empty bucket, in ascending order.
  void ForEach(const auto& visit) const {
    for (size_t i = 0; i < counts_.size(); ++i) {
      if (counts_[i] != 0) visit(first_ + i, counts_[i]);
    }
  }

  // Returns the middle of the bucket that holds the value at `index` in sorted
  // order, counting from zero.
  [[nodiscard]] uint64_t ValueAt(uint64_t index) const {
    size_t bucket = first_;
    for (const uint64_t count : counts_) {
      if (index < count) break;
      index -= count;
      ++bucket;
    }
    const size_t shift = std::max<size_t>(bucket >> kBucketBits, 1) - 1;
    const uint64_t lowest = (bucket - (shift << kBucketBits)) << shift;
    return lowest + (uint64_t{1} << shift) / 2;
  }

  // The number of buckets from the lowest to the highest that was used.
  [[nodiscard]] size_t size() const { return counts_.size(); }

  void Serialize(auto& archive) { archive(first_, counts_); }

 private:
  static constexpr int kBucketBits = 6;  // 64 buckets per power of two.

  [[gnu::noinline]] void MakeRoomFor(size_t bucket) {
    if (counts_.empty()) first_ = bucket;
    if (bucket < first_) {
      counts_.insert(counts_.begin(), first_ - bucket, 0);
      first_ = bucket;
    }
    counts_.resize(std::max(counts_.size(), bucket - first_ + 1));
  }

  // counts_[i] is the count of bucket number first_ + i.
  size_t first_ = 0;
  std::vector<uint64_t> counts_;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_DURATION_BUCKETS_H_
