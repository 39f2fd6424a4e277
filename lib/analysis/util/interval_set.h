// The times that count: stretches that do not overlap, added in order.
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_INTERVAL_SET_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_INTERVAL_SET_H_

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"

namespace gpuprof::analysis {

class IntervalSet {
 public:
  // Nothing outside these two counts.
  IntervalSet(int64_t from_ns, int64_t to_ns) : from_ns_(from_ns), to_ns_(to_ns) {}

  void NotBefore(int64_t time_ns) { from_ns_ = std::max(from_ns_, time_ns); }
  void NotAfter(int64_t time_ns) { to_ns_ = std::min(to_ns_, time_ns); }

  void Open(int64_t time_ns) {
    if (!parts_.empty()) time_ns = std::max(time_ns, parts_.back().second);
    parts_.emplace_back(time_ns, INT64_MAX);
  }
  void Close(int64_t time_ns) {
    parts_.back().second = std::max(time_ns, parts_.back().first);
  }

  [[nodiscard]] int64_t Overlap(int64_t from_ns, int64_t to_ns) const {
    from_ns = std::max(from_ns, from_ns_);
    to_ns = std::min(to_ns, to_ns_);
    int64_t ns = 0;
    for (auto part = absl::c_partition_point(
             parts_, [&](const auto& one) { return one.second <= from_ns; });
         from_ns < to_ns && part != parts_.end() && part->first < to_ns;
         ++part) {
      ns += std::min(to_ns, part->second) - std::max(from_ns, part->first);
    }
    return ns;
  }

 private:
  int64_t from_ns_;
  int64_t to_ns_;
  std::vector<std::pair<int64_t, int64_t>> parts_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_INTERVAL_SET_H_
