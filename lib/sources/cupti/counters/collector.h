// What the three uses of the counters share. Each begins with a context's first
// launch, and gives up for good at its first failure.
#ifndef GPUPROF_LIB_SOURCES_CUPTI_COUNTERS_COLLECTOR_H_
#define GPUPROF_LIB_SOURCES_CUPTI_COUNTERS_COLLECTOR_H_

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "sources/cupti/counters.h"
#include "sources/cupti/counters/metric_plan.h"

namespace gpuprof::cupti {

class Collector : public Counters {
 public:
  Collector(const Api& api, const CounterApi& functions, const char* source)
      : api_(api), functions_(functions), source_(source) {}

  [[nodiscard]] bool Watches(absl::string_view driver_call) const override {
    return LaunchesAKernel(driver_call) ||
           absl::StartsWith(driver_call, "cuGraphLaunch");
  }
  void OnResource(CUpti_CallbackId id,
                  const CUpti_ResourceData& resource) override;
  void Collect(const ClockMap& clock, recorder::SourceOutput& out) final;
  void Finish() override;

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

  // Runs `work` on one thread at a time, and not after the end or a failure.
  // Returns whether it ran and succeeded.
  bool Try(absl::FunctionRef<void(Attempt&)> work);
  // If not, the drain thread never waits for a kernel that is being measured.
  [[nodiscard]] virtual bool Polls() const { return true; }
  // These two run that way.
  virtual void Poll(Attempt& /*attempt*/) {}
  // Hands over the rest of one context, or with null of all, and lets go of it.
  virtual void Release(CUcontext context) = 0;

  void Keep(Measured measured);
  void Keep(Stalled stalled);
  // `why` must last.
  void NoteGap(const char* why) { gap_ = why; }

  // Whether this thread is inside a call that a collector has made.
  static bool Nested();
  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] uint64_t Now() const;
  uint32_t DeviceOf(CUcontext context, Attempt& attempt) const;
  [[nodiscard]] const Api& api() const { return api_; }
  [[nodiscard]] const CounterApi& functions() const { return functions_; }

 private:
  struct Results {
    std::vector<Measured> measured;
    std::vector<Stalled> stalled;
    uint64_t dropped = 0;
  };

  // Returns whether it ran.
  bool Alone(absl::FunctionRef<void()> work);
  void Report(recorder::SourceOutput& out);
  template <typename Item>
  void KeepIn(std::vector<Item>& kept, Item item);

  const Api& api_;
  const CounterApi functions_;
  const char* source_;
  std::timed_mutex working_;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> began_ = false;
  std::atomic<const char*> gap_ = "";
  std::mutex results_mutex_;
  Results results_;
  absl::Status failure_;
  // These two are the drain thread's.
  int64_t poll_at_ns_ = 0;
  format::SourceStatus reported_;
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

#endif  // GPUPROF_LIB_SOURCES_CUPTI_COUNTERS_COLLECTOR_H_
