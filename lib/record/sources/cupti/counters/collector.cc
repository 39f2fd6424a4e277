// The code that the three hardware counter modes share (per-kernel metrics, PM
// sampling and PC sampling). It creates the collector that the options select,
// queues its results, and writes the results and any failure to the trace.
#include "record/sources/cupti/counters/collector.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "record/recorder/ignore_sanitizers.h"
#include "record/recorder/notice.h"

namespace gpuprof::cupti {
namespace {

constinit thread_local bool inside_collector = false;

// CUDA 12.8. Before it, PM sampling could return another GPU's samples. PC
// sampling works together with kernel records only from 12.8 update 1, which
// has the same version number.
constexpr uint32_t kMinVersionForSampling = 26;

}  // namespace

absl::StatusOr<std::shared_ptr<Counters>> Counters::Make(
    const Api& api, const Options& options) {
  // CUPTI loads its counter libraries with RTLD_DEEPBIND, which makes a
  // sanitizer abort the program. These weak symbols exist only under a
  // sanitizer.
  if (__lsan_disable != nullptr || AnnotateIgnoreWritesBegin != nullptr) {
    return absl::UnavailableError(
        "NVIDIA's counter library cannot run under a sanitizer");
  }
  const absl::StatusOr<CounterApi> functions = CounterApi::Of(api.library);
  if (!functions.ok()) return functions.status();
  if (!options.sample_gpu && !options.sample_pc) {
    return MakeKernelMetrics(api, *functions, options);
  }
  if (api.library.version < kMinVersionForSampling) {
    return absl::UnavailableError(
        "sampling needs the CUPTI of CUDA 12.8 update 1 or later");
  }
  return options.sample_gpu ? MakeDeviceSampler(api, *functions, options)
                            : MakePcSampler(api, *functions);
}

bool Collector::IsKernelLaunch(absl::string_view driver_call) {
  return absl::StartsWith(driver_call, "cuLaunchKernel") ||
         (absl::StartsWith(driver_call, "cuLaunchCooperativeKernel") &&
          !absl::StrContains(driver_call, "MultiDevice"));
}

bool Collector::IsNested() { return inside_collector; }

uint64_t Collector::CuptiTimestamp() const {
  uint64_t time = 0;
  api_.timestamp(&time);
  return time;
}

uint32_t Collector::DeviceOf(CUcontext context, Attempt& attempt) const {
  uint32_t device = 0;
  attempt.Check(functions_.cuptiGetDeviceId(context, &device));
  return device;
}

bool Collector::Run(absl::FunctionRef<void(Attempt&)> work) {
  const bool was_nested = std::exchange(inside_collector, true);
  const absl::Cleanup restore = [&] { inside_collector = was_nested; };
  Attempt attempt;
  work(attempt);
  if (attempt.ok()) return true;
  const std::scoped_lock lock(results_mutex_);
  failure_.Update(attempt.status());
  End();
  return false;
}

template <typename Item>
void Collector::Enqueue(std::vector<Item>& queue, Item item) {
  constexpr size_t kMaxQueued = 100'000;
  has_results_ = true;
  const std::scoped_lock lock(results_mutex_);
  if (queue.size() < kMaxQueued) {
    queue.push_back(std::move(item));
  } else {
    ++results_.dropped;
  }
}

void Collector::AddResult(MetricResult result) {
  Enqueue(results_.metrics, std::move(result));
}

void Collector::AddResult(StallResult result) {
  Enqueue(results_.stalls, std::move(result));
}

void Collector::ReportStatus(recorder::SourceOutput& out) {
  using enum format::SourceState;
  format::SourceStatus status = {source_, kRecording, gap_reason_.load()};
  std::unique_lock lock(results_mutex_);
  const absl::Status failure = failure_;
  lock.unlock();
  if (!failure.ok()) {
    status.state = has_results_ ? kFailed : kUnavailable;
    status.detail = std::string(failure.message());
  } else if (!has_results_) {
    if (!ended_) return;
    status.state = kUnavailable;
    if (status.detail.empty()) status.detail = "there was no launch to measure";
  }
  if (std::exchange(reported_, status) == status) return;
  if (!failure.ok()) {
    recorder::NoticeOnce("tracing continues without counters: " +
                         status.detail);
  }
  out.SetStatus(std::move(status));
}

void Collector::Collect(const ClockMap& clock, recorder::SourceOutput& out) {
  ReportStatus(out);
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
    if (++count % 256 == 0) out.Yield();
  };
  const auto name = [&out](absl::string_view text) {
    return out.record_chunk().Intern(text);
  };
  for (const MetricResult& result : results.metrics) {
    format::HwCounterSample record = {
        .device = result.device,
        .kernel = result.kernel ? name(*result.kernel) : format::kNoId};
    for (const auto& [metric, value] : result.values) {
      record.values.emplace_back(name(metric), value);
    }
    add(std::move(record), result.start, result.end);
  }
  for (const StallResult& result : results.stalls) {
    add(format::Stall{.device = result.device,
                      .kernel = name(result.kernel),
                      .line = result.line.empty() ? format::kNoId
                                                  : name(result.line),
                      .reason = name(result.reason),
                      .samples = result.samples},
        result.time, result.time);
  }
  if (count != 0) out.Yield();
}

}  // namespace gpuprof::cupti
