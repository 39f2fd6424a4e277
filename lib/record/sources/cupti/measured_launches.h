// The times of the kernels that the option metrics has measured. CUPTI never
// gives such a kernel's activity record its timestamps, and so holds its buffer
// until a forced flush. The range profiler's duration takes their place.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_MEASURED_LAUNCHES_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_MEASURED_LAUNCHES_H_

#include <cstdint>
#include <mutex>
#include <optional>

#include "absl/container/flat_hash_map.h"

namespace gpuprof::cupti {

// Thread-safe.
class MeasuredLaunches {
 public:
  // On CUPTI's clock. Both are zero if the duration was not among the metrics.
  struct Times {
    uint64_t start = 0;
    uint64_t end = 0;
  };

  void Add(uint32_t correlation, Times times) {
    // More records than this do not fit in the default gpu_buffer.
    constexpr size_t kMaxLaunches = size_t{1} << 20;
    const std::scoped_lock lock(mutex_);
    if (times_.size() < kMaxLaunches) times_[correlation] = times;
  }
  std::optional<Times> Find(uint32_t correlation) {
    const std::scoped_lock lock(mutex_);
    const auto found = times_.find(correlation);
    return found == times_.end() ? std::nullopt : std::optional(found->second);
  }
  void Clear() {
    const std::scoped_lock lock(mutex_);
    times_ = {};
  }

 private:
  std::mutex mutex_;
  absl::flat_hash_map<uint32_t, Times> times_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_MEASURED_LAUNCHES_H_
