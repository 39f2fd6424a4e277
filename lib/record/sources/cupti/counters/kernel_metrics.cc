// Reads the counters around single launches, for the option metrics.
#include <map>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "record/sources/cupti/counters/collector.h"
#include "record/sources/cupti/counters/timed_rw_lock.h"
#include "record/sources/cupti/counters/launch_choice.h"
#include "record/sources/cupti/counters/range_session.h"

namespace gpuprof::cupti {
namespace {

// Each has a gate of its own, since a GPU may wait for a launch on another.
struct GatedContext {
  TimedRwLock gate;
  // For whoever has the gate alone. Null before the first measurement.
  std::unique_ptr<RangeSession> session;
};

// Between the two callbacks of one call.
struct CallbackState {
  uint64_t of_collector = 0;
  GatedContext* context = nullptr;
  TimedRwLock::Pass pass = TimedRwLock::kNone;
  uint64_t start = 0;
};
// The library has few bytes of thread-local storage to spare.
constinit thread_local CallbackState* passage = nullptr;
constinit std::atomic<uint64_t> collectors_made = 0;

class KernelMetrics final : public Collector {
 public:
  KernelMetrics(const Api& api, const CounterApi& cupti, const Options& options)
      : Collector(api, cupti, format::kMetricsSource),
        sets_(common::ParseMetrics(options.metrics).value()),
        choice_(api, functions(), options.kernels),
        may_replay_(options.replay) {}

  [[nodiscard]] bool Watches(absl::string_view call) const override {
    return Collector::Watches(call) || BeginsCapture(call) || EndsCapture(call);
  }

  void OnDriverCall(const CUpti_CallbackData& call) override {
    if (Nested() || call.functionName == nullptr) return;
    call.callbackSite == CUPTI_API_ENTER ? Enter(call) : Leave(call);
  }

  void OnResource(CUpti_CallbackId id,
                  const CUpti_ResourceData& resource) override {
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING && !Nested()) {
      ReleaseWhenFree(ContextOf(resource.context));
    }
  }

  void Finish() override {
    End();
    std::vector<GatedContext*> all;
    std::unique_lock lock(mutex_);
    all.reserve(contexts_.size());
    for (auto& [handle, context] : contexts_) all.push_back(&context);
    lock.unlock();
    for (GatedContext* context : all) ReleaseWhenFree(*context);
  }

 private:
  // The replay of a long kernel may take so long.
  static constexpr std::chrono::seconds kForAMeasurement{120};

  static bool BeginsCapture(absl::string_view call) {
    return absl::StartsWith(call, "cuStreamBeginCapture");
  }
  static bool EndsCapture(absl::string_view call) {
    return absl::StartsWith(call, "cuStreamEndCapture");
  }

  GatedContext& ContextOf(CUcontext handle) {
    const std::scoped_lock lock(mutex_);
    return contexts_[handle];
  }

  void Enter(const CUpti_CallbackData& call) {
    if (ended() || (passage != nullptr && passage->of_collector == number_)) {
      return;
    }
    auto made = std::make_unique<CallbackState>();
    GatedContext& context = ContextOf(call.context);
    const bool chosen = LaunchesAKernel(call.functionName) && captures_ == 0 &&
                        choice_.Takes(call);
    TimedRwLock::Pass pass =
        chosen ? context.gate.Enter(TimedRwLock::kSole, kPatience) : TimedRwLock::kNone;
    if (pass == TimedRwLock::kNone) {
      if (chosen) NoteGap("some launches waited too long to be measured");
      pass = context.gate.Enter(TimedRwLock::kShared, kForAMeasurement);
    }
    // After Finish, the callback that would let go of the gate may never come.
    if (ended()) return context.gate.Leave(pass);
    *made = {number_, &context, pass};
    delete std::exchange(passage, made.release());
    // Measuring waits for the GPU, which would break a capture.
    if (pass != TimedRwLock::kSole || captures_ > 0) return;
    Run([&](Attempt& attempt) {
      if (context.session == nullptr) Prepare(call.context, context, attempt);
      context.session->Start(attempt);
    });
    passage->start = Now();
  }

  void Leave(const CUpti_CallbackData& call) {
    const std::unique_ptr<CallbackState> own(std::exchange(passage, nullptr));
    if (own == nullptr || own->of_collector != number_) return;
    const CallbackState& passed = *own;
    const absl::Cleanup leave = [&] {
      passed.context->gate.Leave(passed.pass);
    };
    const auto* given = static_cast<const CUresult*>(call.functionReturnValue);
    const CUresult result = given == nullptr ? CUDA_SUCCESS : *given;
    CountCaptures(call.functionName, result);
    if (passed.pass != TimedRwLock::kSole) return;
    RangeSession* session = passed.context->session.get();
    MetricValues values;
    if (session != nullptr && session->started() && Run([&](Attempt& attempt) {
          values = session->StopAndRead(attempt);
        })) {
      if (!values.empty()) {
        Keep(Measured{passed.start, passed.start, session->device(),
                      KernelName(call.symbolName), std::move(values)});
      } else if (result == CUDA_SUCCESS) {
        NoteGap("some launches gave no counts");
      }
    }
    if (ended()) Release(*passed.context);
  }

  void CountCaptures(absl::string_view call, CUresult result) {
    if (BeginsCapture(call) && result == CUDA_SUCCESS) ++captures_;
    // Any other failure ends the capture too.
    if (EndsCapture(call) && captures_ > 0 &&
        result != CUDA_ERROR_ILLEGAL_STATE &&
        result != CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD) {
      --captures_;
    }
  }

  void Prepare(CUcontext handle, GatedContext& context, Attempt& attempt) {
    const std::scoped_lock one_at_a_time(preparing_);
    context.session = std::make_unique<RangeSession>(functions(), handle,
                                                     DeviceOf(handle, attempt));
    context.session->Enable(sets_, may_replay_, attempt);
  }

  void Release(GatedContext& context) {
    if (context.session == nullptr) return;
    Run([&](Attempt& /*attempt*/) { context.session->Disable(); });
    context.session = nullptr;
  }

  void ReleaseWhenFree(GatedContext& context) {
    const TimedRwLock::Pass pass = context.gate.Enter(TimedRwLock::kSole, kForAMeasurement);
    if (pass == TimedRwLock::kNone) return NoteGap("a measurement never ended");
    Release(context);
    context.gate.Leave(pass);
  }

  const uint64_t number_ = ++collectors_made;
  const std::vector<common::MetricSet> sets_;
  LaunchChoice choice_;
  const bool may_replay_;
  std::atomic<int> captures_ = 0;
  std::mutex preparing_;
  std::mutex mutex_;  // For the map.
  std::map<CUcontext, GatedContext> contexts_;
};

}  // namespace

std::shared_ptr<Counters> MakeKernelMetrics(const Api& api,
                                            const CounterApi& functions,
                                            const Options& options) {
  return std::make_shared<KernelMetrics>(api, functions, options);
}

}  // namespace gpuprof::cupti
