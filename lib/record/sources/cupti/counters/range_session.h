// CUPTI's range profiler in one context, measuring one kernel at a time.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_RANGE_SESSION_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_RANGE_SESSION_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "record/sources/cupti/counters/metric_plan.h"

namespace gpuprof::cupti {

// For one thread at a time. After a failure, only Disable does anything.
class RangeSession {
 public:
  // `cupti` outlives it.
  RangeSession(const CounterApi& cupti, CUcontext context, uint32_t device)
      : cupti_(cupti), context_(context), device_(device) {}

  void Enable(absl::Span<const common::MetricSet> sets, bool may_replay,
              Attempt& attempt);
  // The destructor leaves this undone, since CUPTI may have died by then.
  void Disable();

  // Around a launch. The values are empty unless just one kernel was measured.
  void Start(Attempt& attempt);
  MetricValues StopAndRead(Attempt& attempt);

  [[nodiscard]] uint32_t device() const { return device_; }
  [[nodiscard]] bool started() const { return started_; }

 private:
  // Two, so that a kernel that has slipped in is noticed.
  static constexpr uint32_t kRoomForRanges = 2;

  Chip ChipFor(absl::Span<const common::MetricSet> sets, Attempt& attempt) const;
  // Returns whether all passes were made.
  bool Stop(Attempt& attempt);

  const CounterApi& cupti_;
  CUcontext context_;
  uint32_t device_;
  std::unique_ptr<MetricPlan> plan_;
  CUpti_RangeProfiler_Object* profiler_ = nullptr;
  std::vector<uint8_t> data_;
  bool started_ = false;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_RANGE_SESSION_H_
