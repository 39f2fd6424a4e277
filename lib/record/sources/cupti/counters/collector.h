// The base class of the three hardware counter modes: per-kernel metrics,
// device sampling (PM sampling) and PC sampling. It buffers their results for
// the drain thread (gpuprof's background thread, which writes the trace) and
// reports their status. Each mode starts at a context's first launch, and stops
// permanently at its first failure. Counters::Make creates the subclass that
// the options select.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_COLLECTOR_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_COLLECTOR_H_

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "record/sources/cupti/counters.h"
#include "record/sources/cupti/counters/metric_plan.h"

namespace gpuprof::cupti {

class Collector : public Counters {
 public:
  // `source` is the name under which the status is reported.
  Collector(const Api& api, const CounterApi& functions, const char* source)
      : api_(api), functions_(functions), source_(source) {}

  [[nodiscard]] bool Watches(absl::string_view driver_call) const override {
    return IsKernelLaunch(driver_call) ||
           absl::StartsWith(driver_call, "cuGraphLaunch");
  }
  void Collect(const ClockMap& clock, recorder::SourceOutput& out) override;

 protected:
  // The longest that one thread waits for another. The waiting thread may hold
  // a lock inside CUDA that the other needs, so an unlimited wait could
  // deadlock.
  static constexpr std::chrono::seconds kLockTimeout{2};

  // The metric values of one kernel launch or sampling interval. Timestamps
  // here and in StallResult are on CUPTI's clock.
  struct MetricResult {
    uint64_t start;
    uint64_t end;
    uint32_t device;
    std::optional<std::string> kernel;  // Unset for a device sample.
    MetricValues values;
  };
  // The number of PC samples for one kernel, source line and stall reason.
  struct StallResult {
    uint64_t time;
    uint32_t device;
    std::string kernel;
    std::string line;
    std::string reason;
    uint64_t samples;
  };

  // Whether the driver function launches one kernel on one device.
  static bool IsKernelLaunch(absl::string_view driver_call);

  // Runs `work` with IsNested() true, so that the callbacks for its own CUDA
  // calls can be ignored. `work` makes its CUPTI calls through the Attempt,
  // which keeps the first error. Returns whether it succeeded. A failure ends
  // all measuring.
  bool Run(absl::FunctionRef<void(Attempt&)> work);
  // Ends all measuring, without an error.
  void End() { ended_ = true; }

  // Thread-safe. These queue a result for Collect, or drop it if the queue is
  // full.
  void AddResult(MetricResult result);
  void AddResult(StallResult result);
  // Tells the user that some data is missing. `reason` must be a string
  // literal.
  void ReportMissingData(const char* reason) { gap_reason_ = reason; }

  // Whether the current thread is inside Run.
  static bool IsNested();
  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] uint64_t CuptiTimestamp() const;
  uint32_t DeviceOf(CUcontext context, Attempt& attempt) const;
  [[nodiscard]] const CounterApi& functions() const { return functions_; }

 private:
  struct Results {
    std::vector<MetricResult> metrics;
    std::vector<StallResult> stalls;
    uint64_t dropped = 0;
  };

  // Reports a change of status: recording once there are results, failed if an
  // error followed results, and unavailable if measuring ended without any.
  void ReportStatus(recorder::SourceOutput& out);
  template <typename Item>
  void Enqueue(std::vector<Item>& queue, Item item);

  const Api& api_;
  const CounterApi functions_;
  const char* source_;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> has_results_ = false;
  std::atomic<const char*> gap_reason_ = "";
  std::mutex results_mutex_;
  Results results_;
  absl::Status failure_;
  format::SourceStatus reported_;  // Used by the drain thread only.
};

// The collectors for the options metrics, sample_gpu and sample_pc.
std::shared_ptr<Counters> MakeKernelMetrics(const Api& api,
                                            const CounterApi& functions,
                                            const Options& options);
std::shared_ptr<Counters> MakeDeviceSampler(const Api& api,
                                            const CounterApi& functions,
                                            const Options& options);
std::shared_ptr<Counters> MakePcSampler(const Api& api,
                                        const CounterApi& functions);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_COUNTERS_COLLECTOR_H_
