#include "record/sources/cupti/counters/collector.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "record/recorder/notice.h"
#include "record/recorder/unsanitized.h"

namespace gpuprof::cupti {
namespace {

constinit thread_local bool inside_collector = false;

// Before CUDA 12.8, the samples over time could be another GPU's. Its update 1,
// which has the same number, is the first to sample PCs beside kernels'
// records.
constexpr uint32_t kFirstToSample = 26;

}  // namespace

absl::StatusOr<std::shared_ptr<Counters>> Counters::Make(
    const Api& api, const Options& options) {
  // CUPTI loads its tables with RTLD_DEEPBIND, which a sanitizer ends the
  // program for.
  if (__lsan_disable != nullptr || AnnotateIgnoreWritesBegin != nullptr) {
    return absl::UnavailableError(
        "NVIDIA's library for them cannot run beside a sanitizer");
  }
  const absl::StatusOr<CounterApi> functions = CounterApi::Of(api.library);
  if (!functions.ok()) return functions.status();
  if (!options.sample_gpu && !options.sample_pc) {
    return MakeKernelMetrics(api, *functions, options);
  }
  if (api.library.version < kFirstToSample) {
    return absl::UnavailableError(
        "sampling needs the CUPTI of CUDA 12.8 update 1 or later");
  }
  return options.sample_gpu ? MakeDeviceSampler(api, *functions, options)
                            : MakePcSampler(api, *functions);
}

bool Collector::LaunchesAKernel(absl::string_view driver_call) {
  return absl::StartsWith(driver_call, "cuLaunchKernel") ||
         (absl::StartsWith(driver_call, "cuLaunchCooperativeKernel") &&
          !absl::StrContains(driver_call, "MultiDevice"));
}

bool Collector::Nested() { return inside_collector; }

uint64_t Collector::Now() const {
  uint64_t time = 0;
  api_.timestamp(&time);
  return time;
}

uint32_t Collector::DeviceOf(CUcontext context, Attempt& attempt) const {
  uint32_t device = 0;
  attempt.Note(functions_.cuptiGetDeviceId(context, &device));
  return device;
}

bool Collector::Run(absl::FunctionRef<void(Attempt&)> work) {
  const absl::Cleanup left = [was = std::exchange(inside_collector, true)] {
    inside_collector = was;
  };
  Attempt attempt;
  work(attempt);
  if (attempt.ok()) return true;
  const std::scoped_lock lock(results_mutex_);
  failure_.Update(attempt.status());
  End();
  return false;
}

template <typename Item>
void Collector::KeepIn(std::vector<Item>& kept, Item item) {
  constexpr size_t kMaxWaiting = 100'000;
  began_ = true;
  const std::scoped_lock lock(results_mutex_);
  if (kept.size() < kMaxWaiting) {
    kept.push_back(std::move(item));
  } else {
    ++results_.dropped;
  }
}

void Collector::Keep(Measured measured) {
  KeepIn(results_.measured, std::move(measured));
}

void Collector::Keep(Stalled stalled) {
  KeepIn(results_.stalled, std::move(stalled));
}

void Collector::Report(recorder::SourceOutput& out) {
  using format::SourceState;
  format::SourceStatus status = {source_, SourceState::kRecording, gap_.load()};
  std::unique_lock lock(results_mutex_);
  const absl::Status failure = failure_;
  lock.unlock();
  if (!failure.ok()) {
    status.state = began_ ? SourceState::kFailed : SourceState::kUnavailable;
    status.detail = std::string(failure.message());
  } else if (!began_) {
    if (!ended_) return;
    status.state = SourceState::kUnavailable;
    if (status.detail.empty()) status.detail = "no launch was there to measure";
  }
  if (std::exchange(reported_, status) == status) return;
  if (!failure.ok()) {
    recorder::NoticeOnce("tracing goes on without counters: " + status.detail);
  }
  out.SetStatus(std::move(status));
}

void Collector::Collect(const ClockMap& clock, recorder::SourceOutput& out) {
  Report(out);
  std::unique_lock lock(results_mutex_);
  const Results results = std::exchange(results_, {});
  lock.unlock();
  out.losses().gpu_records += results.dropped;
  size_t count = 0;
  const auto add = [&](auto record, uint64_t start, uint64_t end) {
    if (const std::optional<format::Span> span = clock.Convert(start, end)) {
      record.span = *span;
      out.record_chunk().Add(record);
    } else {
      ++out.losses().invalid_gpu_records;
    }
    if (++count % 256 == 0) out.Pause();
  };
  const auto name = [&out](absl::string_view text) {
    return out.record_chunk().Intern(text);
  };
  for (const Measured& one : results.measured) {
    format::HwCounterSample record = {
        .device = one.device,
        .kernel = one.kernel ? name(*one.kernel) : format::kNoId};
    for (const auto& [metric, value] : one.values) {
      record.values.emplace_back(name(metric), value);
    }
    add(std::move(record), one.start, one.end);
  }
  for (const Stalled& one : results.stalled) {
    add(format::Stall{.device = one.device,
                      .kernel = name(one.kernel),
                      .line = one.line.empty() ? format::kNoId : name(one.line),
                      .reason = name(one.reason),
                      .samples = one.samples},
        one.time, one.time);
  }
  if (count != 0) out.Pause();
}

}  // namespace gpuprof::cupti
