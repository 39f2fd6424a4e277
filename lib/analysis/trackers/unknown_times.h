// Tracks the times during which a GPU may have run work that the trace lacks. A
// gap in such a time must not be counted as idle.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_UNKNOWN_TIMES_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_UNKNOWN_TIMES_H_

#include <algorithm>
#include <cstdint>
#include <map>

#include "absl/algorithm/container.h"
#include "common/format/records.h"

namespace gpuprof::analysis {

// An OpenWork record stands for GPU work that was launched but not seen to end,
// or for a time in which GPU records may be missing. The visitor that owns this
// object passes each such record to Add() as it is dispatched. A query is about
// the time from `from_ns` until "now", the point that the visitor has reached
// in the trace. Only end times are kept here, so the records that begin before
// that point must have been added, and no later ones.
class UnknownTimes {
 public:
  void Add(const format::OpenWork& work) {
    int64_t& until_ns =
        until_ns_.try_emplace(work.stream_id.device, INT64_MIN).first->second;
    until_ns = std::max(until_ns, work.unknown_until_ns());
  }

  // Whether the GPU may have run unrecorded work since `from_ns`.
  [[nodiscard]] bool UnknownSince(int64_t from_ns, uint32_t device) const {
    return absl::c_any_of(until_ns_, [&](const auto& entry) {
      return (entry.first == device || entry.first == format::kNoId) &&
             entry.second > from_ns;
    });
  }
  // Whether any GPU may have run unrecorded work since `from_ns`.
  [[nodiscard]] bool AnyGpuUnknownSince(int64_t from_ns) const {
    return absl::c_any_of(
        until_ns_, [&](const auto& entry) { return entry.second > from_ns; });
  }

 private:
  // The end of the unknown time, by GPU. The key kNoId applies to all GPUs.
  std::map<uint32_t, int64_t> until_ns_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_UNKNOWN_TIMES_H_
