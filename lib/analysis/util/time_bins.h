// Values over time, in a bounded number of equal bins.
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_TIME_BINS_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_TIME_BINS_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace gpuprof::analysis {

// Bins begin at multiples of their width, which doubles whenever they would be
// too many. Two values then merge with +=.
template <typename Value>
class TimeBins {
 public:
  static constexpr int64_t kMaxOfAGivenWidth = 100'000;

  explicit TimeBins(std::optional<int64_t> width_ns = std::nullopt)
      : width_ns_(width_ns.value_or(1'000)),
        most_(width_ns ? kMaxOfAGivenWidth : 64) {}

  // Calls add(value, ns) for each bin that the time touches, an instant too.
  // Times must not go back before the first.
  template <typename Add>
  void Spread(int64_t from_ns, int64_t to_ns, Add add) {
    if (values_.empty()) first_ = IndexOf(from_ns);
    from_ns = std::max(from_ns, start_ns(0));
    const int64_t last_ns = std::max(from_ns, to_ns - 1);
    while (IndexOf(last_ns) - first_ >= most_) Widen();
    const auto last = static_cast<size_t>(IndexOf(last_ns) - first_);
    values_.resize(std::max(values_.size(), last + 1));
    for (size_t bin = IndexOf(from_ns) - first_; bin <= last; ++bin) {
      add(values_[bin], std::min(to_ns, start_ns(bin + 1)) -
                            std::max(from_ns, start_ns(bin)));
    }
  }

  void Serialize(auto& archive) { archive(width_ns_, most_, first_, values_); }

  void Widen() {
    const size_t odd = first_ & 1;
    std::vector<Value> wider((values_.size() + odd + 1) / 2);
    for (size_t bin = 0; bin < values_.size(); ++bin) {
      wider[(bin + odd) / 2] += values_[bin];
    }
    if (!values_.empty()) values_ = std::move(wider);
    first_ >>= 1;
    width_ns_ *= 2;
  }

  [[nodiscard]] const std::vector<Value>& values() const { return values_; }
  [[nodiscard]] int64_t width_ns() const { return width_ns_; }
  [[nodiscard]] int64_t start_ns(size_t bin) const {
    return (first_ + static_cast<int64_t>(bin)) * width_ns_;
  }

 private:
  [[nodiscard]] int64_t IndexOf(int64_t time_ns) const {
    return time_ns / width_ns_ - (time_ns % width_ns_ < 0 ? 1 : 0);
  }

  int64_t width_ns_;
  int64_t most_;
  int64_t first_ = 0;
  std::vector<Value> values_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_TIME_BINS_H_
