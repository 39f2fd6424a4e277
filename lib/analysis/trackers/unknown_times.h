// The times in which a GPU may have run work that is not on record.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_UNKNOWN_TIMES_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_UNKNOWN_TIMES_H_

#include <algorithm>
#include <cstdint>
#include <map>

#include "common/format/records.h"

namespace gpuprof::analysis {

// It must have been told all open work that begins before the time asked about
// ends, and no other.
class UnknownTimes {
 public:
  void Add(const format::OpenWork& work) {
    int64_t& until_ns =
        until_ns_.try_emplace(work.place.device, INT64_MIN).first->second;
    until_ns = std::max(until_ns, work.unknown_until_ns());
  }

  // Whether any of the time from `from_ns` until now is unknown.
  [[nodiscard]] bool Since(int64_t from_ns, uint32_t device) const {
    return std::any_of(
        until_ns_.begin(), until_ns_.end(), [&](const auto& one) {
          return (one.first == device || one.first == format::kNoId) &&
                 one.second > from_ns;
        });
  }
  [[nodiscard]] bool OnAnyGpuSince(int64_t from_ns) const {
    return std::any_of(until_ns_.begin(), until_ns_.end(),
                       [&](const auto& one) { return one.second > from_ns; });
  }

 private:
  std::map<uint32_t, int64_t> until_ns_;  // By device; kNoId stands for all.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_UNKNOWN_TIMES_H_
