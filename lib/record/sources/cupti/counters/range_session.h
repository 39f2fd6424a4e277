// Drives CUPTI's range profiler in one context, to measure one kernel launch at
// a time. In CUPTI's terms, each kernel is one range. kernel_metrics.cc keeps a
// session per context: it calls Enable once, Start and StopAndRead around each
// launch, and Disable at the end.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_RANGE_SESSION_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_RANGE_SESSION_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "record/sources/cupti/counters/metric_plan.h"

namespace gpuprof::cupti {

// Not thread-safe. After `attempt` has failed, only Disable has any effect.
class RangeSession {
 public:
  // `cupti` must outlive the session.
  RangeSession(const CounterApi& cupti, CUcontext context, uint32_t device)
      : cupti_(cupti), context_(context), device_(device) {}

  // Plans the metrics and enables the profiler. Fails if the metrics need
  // several passes (runs of each kernel) and `may_replay`, the option replay,
  // is false.
  void Enable(absl::Span<const common::MetricSet> sets, bool may_replay,
              Attempt& attempt);
  // The destructor does not call this, because CUPTI may have shut down by
  // then.
  void Disable();

  // Call these before and after a launch. The result is empty unless exactly
  // one kernel was measured.
  void Start(Attempt& attempt);
  MetricValues StopAndRead(Attempt& attempt);

  [[nodiscard]] uint32_t device() const { return device_; }
  [[nodiscard]] bool started() const { return started_; }

 private:
  // Room for two ranges, so that an unexpected second kernel is detected.
  static constexpr uint32_t kMaxRanges = 2;

  // Returns the chip and its available counters. Fails if `sets` mixes link
  // metrics (NVLink, C2C, PCIe) with others.
  Chip QueryChip(absl::Span<const common::MetricSet> sets,
                 Attempt& attempt) const;
  // Returns whether all passes were submitted.
  bool Stop(Attempt& attempt);

  const CounterApi& cupti_;
  CUcontext context_;
  uint32_t device_;
  std::unique_ptr<MetricPlan> plan_;
  CUpti_RangeProfiler_Object* profiler_ = nullptr;
  std::vector<uint8_t> data_;  // CUPTI's counter data image.
  bool started_ = false;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_RANGE_SESSION_H_
