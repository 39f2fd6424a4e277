// A set of disjoint time intervals, built in time order, against which other
// intervals are measured. JobTimes (communication/job_times.h) uses it to count
// only part of a trace, such as the time from MPI_Init to MPI_Finalize.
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
  // Creates an empty set whose intervals are clipped to [from_ns, to_ns).
  IntervalSet(int64_t from_ns, int64_t to_ns)
      : from_ns_(from_ns), to_ns_(to_ns) {}

  // Narrow the clipping range. That also affects the intervals already added.
  void ClipStart(int64_t time_ns) { from_ns_ = std::max(from_ns_, time_ns); }
  void ClipEnd(int64_t time_ns) { to_ns_ = std::min(to_ns_, time_ns); }

  // Starts an interval, no earlier than the previous one ended. It extends
  // indefinitely until Close() is called.
  void Open(int64_t time_ns) {
    if (!parts_.empty()) time_ns = std::max(time_ns, parts_.back().second);
    parts_.emplace_back(time_ns, INT64_MAX);
  }
  // Ends the interval that was opened last.
  void Close(int64_t time_ns) {
    parts_.back().second = std::max(time_ns, parts_.back().first);
  }

  // Returns how many nanoseconds of [from_ns, to_ns) lie in the set.
  [[nodiscard]] int64_t Overlap(int64_t from_ns, int64_t to_ns) const {
    from_ns = std::max(from_ns, from_ns_);
    to_ns = std::min(to_ns, to_ns_);
    if (from_ns >= to_ns) return 0;
    int64_t ns = 0;
    auto next = absl::c_partition_point(
        parts_, [&](const auto& entry) { return entry.second <= from_ns; });
    for (; next != parts_.end() && next->first < to_ns; ++next) {
      ns += std::min(to_ns, next->second) - std::max(from_ns, next->first);
    }
    return ns;
  }

 private:
  int64_t from_ns_;
  int64_t to_ns_;
  std::vector<std::pair<int64_t, int64_t>> parts_;  // Sorted intervals.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_INTERVAL_SET_H_
