// A time series with a bounded number of bins of equal width.
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_TIME_BINS_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_TIME_BINS_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace gpuprof::analysis {

// Bins begin at multiples of their width. The width doubles whenever there
// would be too many bins, and neighbouring values are then merged with +=.
template <typename Value>
class TimeBins {
 public:
  // The limit on the number of bins if the caller chooses the width.
  static constexpr int64_t kMaxRequestedBins = 100'000;

  // Without `width_ns`, the width starts at 1 us and the limit is 64 bins.
  explicit TimeBins(std::optional<int64_t> width_ns = std::nullopt)
      : width_ns_(width_ns.value_or(1'000)),
        max_bins_(width_ns ? kMaxRequestedBins : 64) {}

  // Calls add(value, overlap_ns) for each bin that [from_ns, to_ns) overlaps.
  // An empty interval touches one bin. The first call fixes the first bin, and
  // earlier times are clipped to it.
  template <typename Add>
  void Spread(int64_t from_ns, int64_t to_ns, Add add) {
    if (values_.empty()) first_index_ = IndexOf(from_ns);
    from_ns = std::max(from_ns, start_ns(0));
    const int64_t last_ns = std::max(from_ns, to_ns - 1);
    while (IndexOf(last_ns) - first_index_ >= max_bins_) Widen();
    const auto last = static_cast<size_t>(IndexOf(last_ns) - first_index_);
    values_.resize(std::max(values_.size(), last + 1));
    for (size_t bin = IndexOf(from_ns) - first_index_; bin <= last; ++bin) {
      add(values_[bin], std::min(to_ns, start_ns(bin + 1)) -
                            std::max(from_ns, start_ns(bin)));
    }
  }

  void Serialize(auto& archive) {
    archive(width_ns_, max_bins_, first_index_, values_);
  }

  // Doubles the width, and merges the bins in pairs.
  void Widen() {
    // Pairs begin at even indices, so an odd first bin is the second of its
    // pair.
    const size_t odd = first_index_ & 1;
    std::vector<Value> wider((values_.size() + odd + 1) / 2);
    for (size_t bin = 0; bin < values_.size(); ++bin) {
      wider[(bin + odd) / 2] += values_[bin];
    }
    if (!values_.empty()) values_ = std::move(wider);
    first_index_ >>= 1;
    width_ns_ *= 2;
  }

  [[nodiscard]] const std::vector<Value>& values() const { return values_; }
  [[nodiscard]] int64_t width_ns() const { return width_ns_; }
  [[nodiscard]] int64_t start_ns(size_t bin) const {
    return (first_index_ + static_cast<int64_t>(bin)) * width_ns_;
  }

 private:
  // Returns floor(time_ns / width), also for negative times.
  [[nodiscard]] int64_t IndexOf(int64_t time_ns) const {
    return time_ns / width_ns_ - (time_ns % width_ns_ < 0 ? 1 : 0);
  }

  int64_t width_ns_;
  int64_t max_bins_;
  int64_t first_index_ = 0;  // IndexOf() the start of values_[0].
  std::vector<Value> values_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_TIME_BINS_H_
