// Computes for a summary how long one GPU ran each combination of the kinds of
// work, such as compute and communication, and how long it was idle. Work on
// several streams overlaps, and its records arrive late and out of order. So
// the recent timeline is kept, and each batch of work corrects the earlier
// figures.
#ifndef GPUPROF_LIB_RECORD_ENCODER_GPU_BUSY_TIMES_H_
#define GPUPROF_LIB_RECORD_ENCODER_GPU_BUSY_TIMES_H_

#include <array>
#include <cstdint>
#include <deque>
#include <vector>

#include "common/format/gpu_work_kinds.h"
#include "common/format/totals.h"

namespace gpuprof::recorder {

class GpuBusyTimes {
 public:
  struct Work {
    int64_t start_ns;
    int64_t end_ns;
    format::WorkKind kind;
  };
  // Times by bitmask of (1 << WorkKind). Index zero is idle time, between the
  // GPU's first work and its last. The last entry is Total::kOverlapUnknown.
  using Times = std::array<int64_t, format::Total::kOverlapUnknown + 1>;

  // Returns how the times change by adding `batch`. A change can be negative,
  // as when late work fills what had seemed to be idle time.
  Times Add(const std::vector<Work>& batch);

 private:
  // A time during which the same kinds of work ran.
  struct Segment {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t kinds;
  };

  std::deque<Segment> timeline_;  // In time order, disjoint, and never idle.
  int64_t known_from_ns_ = INT64_MIN;  // Earlier segments have been dropped.
  // The start of the first work, and the end of the last.
  int64_t first_ns_ = INT64_MAX;
  int64_t last_ns_ = INT64_MIN;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_GPU_BUSY_TIMES_H_
