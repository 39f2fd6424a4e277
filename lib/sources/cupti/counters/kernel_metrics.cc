// Reads the counters around single launches, for the option metrics.
#include <cxxabi.h>

#include <array>
#include <condition_variable>
#include <cstdlib>
#include <map>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "sources/cupti/counters/collector.h"

namespace gpuprof::cupti {
namespace {

// Keeps other launches out of a measurement, which would take them in and
// replay them.
class Gate {
 public:
  enum Pass : uint8_t { kNone, kShared, kSole };

  Pass Enter(Pass wanted, std::chrono::seconds patience) {
    std::unique_lock lock(mutex_);
    if (!free_.wait_until(
            lock, std::chrono::system_clock::now() + patience,
            [&] { return !sole_ && (wanted == kShared || inside_ == 0); })) {
      return kNone;
    }
    sole_ = wanted == kSole;
    ++inside_;
    return wanted;
  }

  void Leave(Pass pass) {
    if (pass == kNone) return;
    const std::scoped_lock lock(mutex_);
    if (pass == kSole) sole_ = false;
    --inside_;
    free_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable free_;
  int inside_ = 0;
  bool sole_ = false;
};

// The profiler of one context, for whoever has its gate alone.
struct RangeSession {
  uint32_t device = 0;
  std::unique_ptr<MetricPlan> plan;
  CUpti_RangeProfiler_Object* profiler = nullptr;
  std::vector<uint8_t> data;
  bool started = false;
};

// Each has a gate of its own, since a GPU may wait for a launch on another.
struct GatedContext {
  Gate gate;
  RangeSession session;
};

// Between the two callbacks of one call.
struct Passage {
  uint64_t of_collector = 0;
  GatedContext* context = nullptr;
  Gate::Pass pass = Gate::kNone;
  uint64_t start = 0;
};
// The library has few bytes of thread-local storage to spare.
constinit thread_local Passage* passage = nullptr;
constinit std::atomic<uint64_t> collectors_made = 0;

// How the arguments of the other launches begin. Their header needs OpenGL's.
struct LaunchArguments {
  CUfunction function;
  std::array<unsigned, 7> sizes;
  CUstream stream;
};

CUstream StreamOf(const CUpti_CallbackData& launch) {
  if (!absl::StartsWith(launch.functionName, "cuLaunchKernelEx")) {
    return static_cast<const LaunchArguments*>(launch.functionParams)->stream;
  }
  const CUlaunchConfig* config =
      *static_cast<const CUlaunchConfig* const*>(launch.functionParams);
  return config == nullptr ? nullptr : config->hStream;
}

std::string Demangled(const std::string& name) {
  if (!absl::StartsWith(name, "_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return plain == nullptr ? name : plain.get();
}

class KernelMetrics final : public Collector {
 public:
  KernelMetrics(const Api& api, const CounterApi& functions,
                const Options& options)
      : Collector(api, functions, format::kMetricsSource),
        sets_(recorder::ParseMetrics(options.metrics).value()),
        choice_(recorder::KernelChoice::Parse(options.kernels).value()),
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
  using Session = RangeSession;

  // Two, so that a kernel that has slipped in is noticed.
  static constexpr uint32_t kRoomForRanges = 2;
  // The replay of a long kernel may take so long.
  static constexpr std::chrono::seconds kForAMeasurement{120};

  struct Kernel {
    bool wanted = false;
    std::map<CUcontext, uint64_t> invocations;
  };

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
    auto made = std::make_unique<Passage>();
    GatedContext& context = ContextOf(call.context);
    const bool chosen = LaunchesAKernel(call.functionName) && Choose(call);
    Gate::Pass pass =
        chosen ? context.gate.Enter(Gate::kSole, kPatience) : Gate::kNone;
    if (pass == Gate::kNone) {
      if (chosen) NoteGap("some launches waited too long to be measured");
      pass = context.gate.Enter(Gate::kShared, kForAMeasurement);
    }
    // After Finish, the callback that would let go of the gate may never come.
    if (ended()) return context.gate.Leave(pass);
    *made = {number_, &context, pass};
    delete std::exchange(passage, made.release());
    // Measuring waits for the GPU, which would break a capture.
    if (pass != Gate::kSole || captures_ > 0) return;
    Run([&](Attempt& attempt) {
      if (context.session.plan == nullptr) {
        Prepare(call.context, context.session, attempt);
      }
      Start(context.session, attempt);
    });
    passage->start = Now();
  }

  void Leave(const CUpti_CallbackData& call) {
    const std::unique_ptr<Passage> own(std::exchange(passage, nullptr));
    if (own == nullptr || own->of_collector != number_) return;
    const Passage& passed = *own;
    const absl::Cleanup leave = [&] {
      passed.context->gate.Leave(passed.pass);
    };
    const auto* given = static_cast<const CUresult*>(call.functionReturnValue);
    const CUresult result = given == nullptr ? CUDA_SUCCESS : *given;
    CountCaptures(call.functionName, result);
    if (passed.pass != Gate::kSole) return;
    Session& session = passed.context->session;
    MetricValues values;
    if (session.started && Run([&](Attempt& attempt) {
          values = StopAndRead(session, attempt);
        })) {
      if (!values.empty()) {
        Keep(Measured{passed.start, passed.start, session.device, NameOf(call),
                      std::move(values)});
      } else if (result == CUDA_SUCCESS) {
        NoteGap("some launches gave no counts");
      }
    }
    if (ended()) Release(session);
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

  static std::string NameOf(const CUpti_CallbackData& launch) {
    return launch.symbolName == nullptr ? "(unnamed kernel)"
                                        : launch.symbolName;
  }

  bool Choose(const CUpti_CallbackData& launch) {
    if (captures_ > 0) return false;
    std::unique_lock lock(mutex_);
    const auto [entry, added] = kernels_.try_emplace(NameOf(launch));
    const std::string& name = entry->first;
    // NCCL's kernels wait for other GPUs, which would not replay with them.
    if (added && !absl::StrContains(absl::AsciiStrToLower(name), "nccl")) {
      entry->second.wanted =
          choice_.WantsName(name) || choice_.WantsName(Demangled(name));
    }
    if (!entry->second.wanted) return false;
    const uint64_t invocation = ++entry->second.invocations[launch.context];
    lock.unlock();
    uint32_t context = 0;
    uint32_t stream = 0;
    functions().cuptiGetContextId(launch.context, &context);
    if (api().stream_id != nullptr) {
      api().stream_id(launch.context, StreamOf(launch),
                      absl::EndsWith(launch.functionName, "_ptsz") ? 1 : 0,
                      &stream);
    }
    return choice_.WantsLaunch(context, stream, invocation);
  }

  void Prepare(CUcontext context, Session& session, Attempt& attempt) {
    const std::scoped_lock one_at_a_time(preparing_);
    const CounterApi& cupti = functions();
    session.device = DeviceOf(context, attempt);
    Chip chip = {ChipOf(cupti, session.device, attempt)};
    GPUPROF_PARAMS(Profiler_GetCounterAvailability, available, .ctx = context);
    attempt(cupti.cuptiProfilerGetCounterAvailability, available);
    chip.availability.resize(available.counterAvailabilityImageSize);
    available.pCounterAvailabilityImage = chip.availability.data();
    attempt(cupti.cuptiProfilerGetCounterAvailability, available);
    session.plan = std::make_unique<MetricPlan>(cupti, chip, sets_, attempt);
    if (session.plan->passes() > 1 && !may_replay_) {
      attempt.Note(absl::FailedPreconditionError(absl::StrCat(
          "on ", chip.name, " these metrics need ", session.plan->passes(),
          " runs of each kernel; allow that with --replay or "
          "GPUPROF_REPLAY=on")));
    }
    GPUPROF_PARAMS(RangeProfiler_Enable, enable, .ctx = context);
    if (!attempt(cupti.cuptiRangeProfilerEnable, enable)) return;
    session.profiler = enable.pRangeProfilerObject;
    std::vector<const char*> names = session.plan->Names();
    GPUPROF_PARAMS(RangeProfiler_GetCounterDataSize, size,
                   .pRangeProfilerObject = session.profiler,
                   .pMetricNames = names.data(), .numMetrics = names.size(),
                   .maxNumOfRanges = kRoomForRanges,
                   .maxNumRangeTreeNodes = kRoomForRanges);
    attempt(cupti.cuptiRangeProfilerGetCounterDataSize, size);
    session.data.resize(size.counterDataSize);
  }

  void Start(Session& session, Attempt& attempt) {
    const CounterApi& cupti = functions();
    GPUPROF_PARAMS(RangeProfiler_CounterDataImage_Initialize, clear,
                   .pRangeProfilerObject = session.profiler,
                   .counterDataSize = session.data.size(),
                   .pCounterData = session.data.data());
    attempt(cupti.cuptiRangeProfilerCounterDataImageInitialize, clear);
    GPUPROF_PARAMS(RangeProfiler_SetConfig, config,
                   .pRangeProfilerObject = session.profiler,
                   .configSize = session.plan->image().size(),
                   .pConfig = session.plan->image().data(),
                   .counterDataImageSize = session.data.size(),
                   .pCounterDataImage = session.data.data(),
                   .range = CUPTI_AutoRange, .replayMode = CUPTI_KernelReplay,
                   .maxRangesPerPass = kRoomForRanges, .numNestingLevels = 1,
                   .minNestingLevel = 1, .targetNestingLevel = 1);
    attempt(cupti.cuptiRangeProfilerSetConfig, config);
    GPUPROF_PARAMS(RangeProfiler_Start, start,
                   .pRangeProfilerObject = session.profiler);
    session.started = attempt(cupti.cuptiRangeProfilerStart, start);
  }

  // Returns whether all passes were made.
  bool Stop(Session& session, Attempt& attempt) {
    GPUPROF_PARAMS(RangeProfiler_Stop, stop,
                   .pRangeProfilerObject = session.profiler);
    return std::exchange(session.started, false) &&
           attempt(functions().cuptiRangeProfilerStop, stop) &&
           stop.isAllPassSubmitted != 0;
  }

  // Empty unless exactly one kernel was measured.
  MetricValues StopAndRead(Session& session, Attempt& attempt) {
    const bool whole = Stop(session, attempt);
    GPUPROF_PARAMS(RangeProfiler_DecodeData, decode,
                   .pRangeProfilerObject = session.profiler);
    attempt(functions().cuptiRangeProfilerDecodeData, decode);
    GPUPROF_PARAMS(RangeProfiler_GetCounterDataInfo, info,
                   .pCounterDataImage = session.data.data(),
                   .counterDataImageSize = session.data.size());
    attempt(functions().cuptiRangeProfilerGetCounterDataInfo, info);
    if (!whole || info.numTotalRanges != 1) return {};
    return session.plan->Evaluate(session.data, 0, attempt);
  }

  void Release(Session& session) {
    Run([&](Attempt& /*attempt*/) {
      if (session.profiler == nullptr) return;
      Attempt whatever_comes;
      Stop(session, whatever_comes);
      GPUPROF_PARAMS(RangeProfiler_Disable, disable,
                     .pRangeProfilerObject = session.profiler);
      functions().cuptiRangeProfilerDisable(&disable);
    });
    session = {};
  }

  void ReleaseWhenFree(GatedContext& context) {
    const Gate::Pass pass = context.gate.Enter(Gate::kSole, kForAMeasurement);
    if (pass == Gate::kNone) return NoteGap("a measurement never ended");
    Release(context.session);
    context.gate.Leave(pass);
  }

  const uint64_t number_ = ++collectors_made;
  const std::vector<recorder::MetricSet> sets_;
  const recorder::KernelChoice choice_;
  const bool may_replay_;
  std::atomic<int> captures_ = 0;
  std::mutex preparing_;
  std::mutex mutex_;  // For the two maps.
  absl::flat_hash_map<std::string, Kernel> kernels_;
  std::map<CUcontext, GatedContext> contexts_;
};

}  // namespace

std::shared_ptr<Counters> MakeKernelMetrics(const Api& api,
                                            const CounterApi& functions,
                                            const Options& options) {
  return std::make_shared<KernelMetrics>(api, functions, options);
}

}  // namespace gpuprof::cupti
