// What the three uses of the counters share. Each begins with a context's first
// launch, and gives up for good at its first failure.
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
  Collector(const Api& api, const CounterApi& functions, const char* source)
      : api_(api), functions_(functions), source_(source) {}

  [[nodiscard]] bool Watches(absl::string_view driver_call) const override {
    return LaunchesAKernel(driver_call) ||
           absl::StartsWith(driver_call, "cuGraphLaunch");
  }
  void Collect(const ClockMap& clock, recorder::SourceOutput& out) override;

 protected:
  // No thread waits longer for another, whose lock inside CUDA it may hold.
  static constexpr std::chrono::seconds kPatience{2};

  // Both have CUPTI's times.
  struct Measured {
    uint64_t start;
    uint64_t end;
    uint32_t device;
    std::optional<std::string> kernel;
    MetricValues values;
  };
  struct Stalled {
    uint64_t time;
    uint32_t device;
    std::string kernel;
    std::string line;
    std::string reason;
    uint64_t samples;
  };

  static bool LaunchesAKernel(absl::string_view driver_call);

  // Runs `work`, whose calls of CUDA it does not hear of. A failure ends all
  // measuring. Returns whether there was none.
  bool Run(absl::FunctionRef<void(Attempt&)> work);
  void End() { ended_ = true; }

  void Keep(Measured measured);
  void Keep(Stalled stalled);
  // `why` must last.
  void NoteGap(const char* why) { gap_ = why; }

  // Whether this thread is inside a call that a collector has made.
  static bool Nested();
  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] uint64_t Now() const;
  uint32_t DeviceOf(CUcontext context, Attempt& attempt) const;
  [[nodiscard]] const CounterApi& functions() const { return functions_; }

 private:
  struct Results {
    std::vector<Measured> measured;
    std::vector<Stalled> stalled;
    uint64_t dropped = 0;
  };

  void Report(recorder::SourceOutput& out);
  template <typename Item>
  void KeepIn(std::vector<Item>& kept, Item item);

  const Api& api_;
  const CounterApi functions_;
  const char* source_;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> began_ = false;
  std::atomic<const char*> gap_ = "";
  std::mutex results_mutex_;
  Results results_;
  absl::Status failure_;
  format::SourceStatus reported_;  // The drain thread's.
};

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
