// Implements the option metrics: measures selected kernel launches with CUPTI's
// range profiler. The callback on entry to a launch starts the profiler, and
// the callback on exit stops it and reads the values.
//
// The profiler measures, and may replay, every kernel launched in the context
// while it is on. So each context has a lock that is held from a call's entry
// callback to its exit callback: exclusively by the launch that is measured,
// and shared by all other launches and by the calls that begin and end a stream
// capture.
#include <map>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/format/hw_counter_names.h"
#include "record/sources/cupti/counters/collector.h"
#include "record/sources/cupti/counters/launch_filter.h"
#include "record/sources/cupti/counters/range_session.h"
#include "record/sources/cupti/counters/timed_rw_lock.h"
#include "record/sources/cupti/shared_state.h"

namespace gpuprof::cupti {
namespace {

// The state of one CUDA context. A measured launch holds `lock` exclusively,
// and other launches share it. There is one lock per context, and not one per
// process, because a measured kernel may wait for a launch on another GPU,
// which a process-wide lock would block.
struct ContextState {
  TimedRwLock lock;
  // Requires the exclusive lock. Null before the first measurement.
  std::unique_ptr<RangeSession> session;
};

// Passed from the entry callback of a driver call to its exit callback.
struct CallbackState {
  // Each recording window (start() to stop()) has its own KernelMetrics. The
  // id detects state that is left over from an earlier one.
  uint64_t collector_id = 0;
  ContextState* context = nullptr;
  TimedRwLock::Mode mode = TimedRwLock::Mode::kUnlocked;
  // When the measurement began, on CUPTI's clock.
  uint64_t start = 0;
};
// Only a pointer, because libgpuprof.so has little thread-local storage to
// spare.
constinit thread_local CallbackState* current_call = nullptr;
constinit std::atomic<uint64_t> collector_count = 0;

using enum TimedRwLock::Mode;

class KernelMetrics final : public Collector {
 public:
  KernelMetrics(const Api& api, const CounterApi& cupti, const Options& options)
      : Collector(api, cupti, format::kMetricsSource),
        sets_(common::ParseMetrics(options.metrics).value()),
        filter_(api, functions(), options.kernels),
        may_replay_(options.replay) {}

  [[nodiscard]] bool Watches(absl::string_view call) const override {
    return Collector::Watches(call) || BeginsCapture(call) || EndsCapture(call);
  }

  void OnDriverCall(const CUpti_CallbackData& call) override {
    if (IsNested() || call.functionName == nullptr) return;
    call.callbackSite == CUPTI_API_ENTER ? OnEnter(call) : OnExit(call);
  }

  void OnResource(CUpti_CallbackId id,
                  const CUpti_ResourceData& resource) override {
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING && !IsNested()) {
      LockAndRelease(ContextOf(resource.context));
    }
  }

  void Finish() override {
    End();
    std::vector<ContextState*> all;
    std::unique_lock lock(mutex_);
    all.reserve(contexts_.size());
    for (auto& [handle, context] : contexts_) all.push_back(&context);
    lock.unlock();
    for (ContextState* context : all) LockAndRelease(*context);
  }

 private:
  // How long to wait for a measurement to end. Replaying a long kernel can take
  // this long.
  static constexpr std::chrono::seconds kMeasurementTimeout{120};

  static bool BeginsCapture(absl::string_view call) {
    return absl::StartsWith(call, "cuStreamBeginCapture");
  }
  static bool EndsCapture(absl::string_view call) {
    return absl::StartsWith(call, "cuStreamEndCapture");
  }

  ContextState& ContextOf(CUcontext handle) {
    const std::scoped_lock lock(mutex_);
    return contexts_[handle];
  }

  // Takes the context's lock, and starts the profiler if the launch is to be
  // measured. A selected launch that cannot get the exclusive lock in time runs
  // unmeasured.
  void OnEnter(const CUpti_CallbackData& call) {
    if (ended()) return;
    // Ignore a nested call: the thread is already inside a call for which
    // Watches is true, and that outer call has taken the lock.
    if (current_call != nullptr && current_call->collector_id == id_) return;
    auto state = std::make_unique<CallbackState>();
    ContextState& context = ContextOf(call.context);
    const bool selected = IsKernelLaunch(call.functionName) && captures_ == 0 &&
                          filter_.ShouldMeasure(call);
    auto mode =
        selected ? context.lock.Lock(kExclusive, kLockTimeout) : kUnlocked;
    if (mode == kUnlocked) {
      if (selected) {
        ReportMissingData("some launches waited too long to be measured");
      }
      mode = context.lock.Lock(kShared, kMeasurementTimeout);
    }
    // After Finish, the exit callback that would release the lock may never
    // come.
    if (ended()) return context.lock.Unlock(mode);
    *state = {id_, &context, mode};
    delete std::exchange(current_call, state.release());
    // Measuring synchronizes with the GPU, which would break a stream capture.
    if (mode != kExclusive || captures_ > 0) return;
    Run([&](Attempt& attempt) {
      if (!context.session) CreateSession(call.context, context, attempt);
      context.session->Start(attempt);
    });
    current_call->start = CuptiTimestamp();
  }

  // Reads the values if OnEnter started the profiler, and releases the lock.
  void OnExit(const CUpti_CallbackData& call) {
    const std::unique_ptr<CallbackState> state(
        std::exchange(current_call, nullptr));
    if (state == nullptr || state->collector_id != id_) return;
    ContextState& context = *state->context;
    const absl::Cleanup unlock = [&] { context.lock.Unlock(state->mode); };
    const auto* value = static_cast<const CUresult*>(call.functionReturnValue);
    const CUresult result = value == nullptr ? CUDA_SUCCESS : *value;
    CountCaptures(call.functionName, result);
    if (state->mode != kExclusive) return;
    RangeSession* session = context.session.get();
    MetricValues values;
    if (session != nullptr && session->started() && Run([&](Attempt& attempt) {
          values = session->StopAndRead(attempt);
        })) {
      if (result == CUDA_SUCCESS) NoteTimes(call.correlationId, values);
      if (!values.empty()) {
        AddResult(MetricResult{state->start, state->start, session->device(),
                               KernelName(call.symbolName), std::move(values)});
      } else if (result == CUDA_SUCCESS) {
        ReportMissingData("some launches produced no counter values");
      }
    }
    // Measuring has ended, perhaps by a failure just now. Disable the profiler
    // while this thread has the exclusive lock.
    if (ended()) Release(context);
  }

  // Places the kernel at the end of its measurement, which has waited for it.
  void NoteTimes(uint32_t correlation, const MetricValues& values) {
    MeasuredLaunches::Times times;
    for (const auto& [metric, value] : values) {
      if (metric != format::metric::kDuration || !(value > 0)) continue;
      times.end = CuptiTimestamp();
      times.start = times.end - static_cast<uint64_t>(value);
    }
    SharedState::GetIfCreated()->measured_launches.Add(correlation, times);
  }

  void CountCaptures(absl::string_view call, CUresult result) {
    if (BeginsCapture(call) && result == CUDA_SUCCESS) ++captures_;
    // cuStreamEndCapture ends the capture even when it fails, except with these
    // two errors.
    if (EndsCapture(call) && captures_ > 0 &&
        result != CUDA_ERROR_ILLEGAL_STATE &&
        result != CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD) {
      --captures_;
    }
  }

  void CreateSession(CUcontext handle, ContextState& context,
                     Attempt& attempt) {
    const std::scoped_lock lock(setup_mutex_);
    context.session = std::make_unique<RangeSession>(functions(), handle,
                                                     DeviceOf(handle, attempt));
    context.session->Enable(sets_, may_replay_, attempt);
  }

  // Disables the context's range profiler. Requires the exclusive lock.
  void Release(ContextState& context) {
    if (context.session == nullptr) return;
    Run([&](Attempt& /*attempt*/) { context.session->Disable(); });
    context.session = nullptr;
  }

  void LockAndRelease(ContextState& context) {
    const auto mode = context.lock.Lock(kExclusive, kMeasurementTimeout);
    if (mode == kUnlocked) {
      return ReportMissingData("a measurement never ended");
    }
    Release(context);
    context.lock.Unlock(mode);
  }

  const uint64_t id_ = ++collector_count;
  const std::vector<common::MetricSet> sets_;
  LaunchFilter filter_;
  const bool may_replay_;
  std::atomic<int> captures_ = 0;  // Stream captures in progress.
  std::mutex setup_mutex_;         // Serializes CreateSession across contexts.
  std::mutex mutex_;               // Guards contexts_.
  std::map<CUcontext, ContextState> contexts_;
};

}  // namespace

std::shared_ptr<Counters> MakeKernelMetrics(const Api& api,
                                            const CounterApi& functions,
                                            const Options& options) {
  return std::make_shared<KernelMetrics>(api, functions, options);
}

}  // namespace gpuprof::cupti
