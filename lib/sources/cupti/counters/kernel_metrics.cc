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

// Between the two callbacks of one call.
struct Passage {
  uint64_t of_collector = 0;
  Gate::Pass pass = Gate::kNone;
  bool measuring = false;
  uint64_t start = 0;
};
constinit thread_local Passage passage;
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

  void Finish() override {
    const Gate::Pass pass = gate_.Enter(Gate::kSole, kPatience);
    Collector::Finish();
    gate_.Leave(pass);
  }

 private:
  // Two, so that a kernel that has slipped in is noticed.
  static constexpr uint32_t kRoomForRanges = 2;

  struct Session {
    uint32_t device = 0;
    std::unique_ptr<MetricPlan> plan;
    CUpti_RangeProfiler_Object* profiler = nullptr;
    std::vector<uint8_t> data;
    bool started = false;
  };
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

  [[nodiscard]] bool Polls() const override { return false; }

  void Enter(const CUpti_CallbackData& call) {
    // A replay of a long kernel may take so long.
    constexpr std::chrono::seconds kForAMeasurement{600};
    if (ended() || passage.of_collector == number_) return;
    const bool chosen = LaunchesAKernel(call.functionName) && Choose(call);
    Gate::Pass pass =
        chosen ? gate_.Enter(Gate::kSole, kPatience) : Gate::kNone;
    if (pass == Gate::kNone) {
      if (chosen)
        NoteGap("launches that had to wait too long were not measured");
      pass = gate_.Enter(Gate::kShared, kForAMeasurement);
    }
    passage = {number_, pass};
    // Measuring waits for the GPU, which would break a capture.
    if (pass == Gate::kSole && captures_ == 0) {
      passage.measuring = Try([&](Attempt& attempt) {
        Start(SessionOf(call.context, attempt), attempt);
        passage.start = Now();
      });
    }
  }

  void Leave(const CUpti_CallbackData& call) {
    const Passage passed = std::exchange(passage, {});
    if (passed.of_collector != number_) return;
    const absl::Cleanup leave = [&] { gate_.Leave(passed.pass); };
    const bool succeeded =
        call.functionReturnValue == nullptr ||
        *static_cast<const CUresult*>(call.functionReturnValue) == CUDA_SUCCESS;
    if (BeginsCapture(call.functionName) && succeeded) ++captures_;
    if (EndsCapture(call.functionName) && captures_ > 0) --captures_;
    if (!passed.measuring) return;
    Try([&](Attempt& attempt) {
      const auto found = sessions_.find(call.context);
      if (found == sessions_.end()) return;
      MetricValues values = StopAndRead(found->second, attempt);
      if (values.empty()) {
        if (succeeded) NoteGap("some launches gave no counts");
        return;
      }
      Keep(Measured{passed.start, passed.start, found->second.device,
                    NameOf(call), std::move(values)});
    });
  }

  static std::string NameOf(const CUpti_CallbackData& launch) {
    return launch.symbolName == nullptr ? "(unnamed kernel)"
                                        : launch.symbolName;
  }

  bool Choose(const CUpti_CallbackData& launch) {
    if (captures_ > 0) return false;
    std::unique_lock lock(kernels_mutex_);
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

  Session& SessionOf(CUcontext context, Attempt& attempt) {
    const auto [entry, added] = sessions_.try_emplace(context);
    Session& session = entry->second;
    if (!added) return session;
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
    if (!attempt(cupti.cuptiRangeProfilerEnable, enable)) return session;
    session.profiler = enable.pRangeProfilerObject;
    std::vector<const char*> names = session.plan->Names();
    GPUPROF_PARAMS(RangeProfiler_GetCounterDataSize, size,
                   .pRangeProfilerObject = session.profiler,
                   .pMetricNames = names.data(), .numMetrics = names.size(),
                   .maxNumOfRanges = kRoomForRanges,
                   .maxNumRangeTreeNodes = kRoomForRanges);
    attempt(cupti.cuptiRangeProfilerGetCounterDataSize, size);
    session.data.resize(size.counterDataSize);
    return session;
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

  void Release(CUcontext context) override {
    for (auto entry = sessions_.begin(); entry != sessions_.end();) {
      if (context != nullptr && entry->first != context) {
        ++entry;
        continue;
      }
      if (Session& session = entry->second; session.profiler != nullptr) {
        Attempt whatever_comes;
        Stop(session, whatever_comes);
        GPUPROF_PARAMS(RangeProfiler_Disable, disable,
                       .pRangeProfilerObject = session.profiler);
        functions().cuptiRangeProfilerDisable(&disable);
      }
      entry = sessions_.erase(entry);
    }
  }

  const uint64_t number_ = ++collectors_made;
  const std::vector<recorder::MetricSet> sets_;
  const recorder::KernelChoice choice_;
  const bool may_replay_;
  Gate gate_;
  std::atomic<int> captures_ = 0;
  std::mutex kernels_mutex_;
  absl::flat_hash_map<std::string, Kernel> kernels_;
  std::map<CUcontext, Session> sessions_;
};

}  // namespace

std::shared_ptr<Counters> MakeKernelMetrics(const Api& api,
                                            const CounterApi& functions,
                                            const Options& options) {
  return std::make_shared<KernelMetrics>(api, functions, options);
}

}  // namespace gpuprof::cupti
