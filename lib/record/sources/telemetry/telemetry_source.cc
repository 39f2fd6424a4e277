// The source of GPU and host telemetry: periodic samples of power, utilization
// and the like. It samples on a dedicated thread, because an NVML call can
// block in the driver and the drain thread (gpuprof's background thread, which
// writes the trace) must not wait.
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/options/recording_options.h"
#include "record/recorder/exit_order.h"
#include "record/recorder/internal_thread.h"
#include "record/sources/sources.h"
#include "record/sources/telemetry/sampler.h"

namespace gpuprof::sources {
namespace {

using format::SourceState;

// How long Finish waits for the last round of samples.
constexpr int64_t kStopTimeoutNs = 2'000'000'000;
// Samples are dropped while this many wait for the drain thread.
constexpr size_t kMaxPendingSamples = 8192;

// Set once NVML or a GPU was not found, so that later recordings do not look
// again.
constinit std::atomic<bool> nvml_is_absent = false;
constinit std::atomic<bool> nvml_has_loaded = false;

// The state that the sampler thread and the drain thread share, guarded by
// `mutex`. It outlives the source if the sampler thread hangs in the driver.
struct SharedState {
  std::mutex mutex;
  std::condition_variable wakeup;
  bool stop = false;
  // Set when the process has created a CUDA context on one more GPU. The next
  // round of samples then starts at once.
  bool has_new_context = false;
  std::vector<CudaDevice> devices;
  TelemetryBatch batch;
  uint64_t dropped = 0;
  std::optional<format::SourceStatus> status;
};

void SetStatus(SharedState& shared, SourceState state, std::string why = "") {
  const std::scoped_lock lock(shared.mutex);
  shared.status = {format::kTelemetrySource, state, std::move(why)};
}

// The body of the sampler thread. `all` is the option telemetry=all, which
// samples every GPU and the host even if the process uses no GPU. Without it, a
// machine that lacks NVML or a GPU gets no telemetry and no status.
void SampleUntilStopped(SharedState& shared, bool all,
                        std::chrono::nanoseconds interval) {
  auto gpus = telemetry::Gpus::Open();
  if (gpus.ok()) {
    // At exit, recording must stop before any exit handler that loading NVML
    // has registered.
    if (!nvml_has_loaded.exchange(true)) {
      recorder::StopBeforeEarlierExitHandlers();
    }
    SetStatus(shared, SourceState::kRecording);
  } else if (all) {
    SetStatus(shared, SourceState::kRecording,
              absl::StrCat("only the host is sampled, because ",
                           gpus.status().message()));
  } else if (absl::IsNotFound(gpus.status())) {
    nvml_is_absent = true;
    return;
  } else {
    return SetStatus(shared, SourceState::kUnavailable,
                     std::string(gpus.status().message()));
  }
  Sampler sampler(gpus.ok() ? *std::move(gpus) : nullptr, all);
  auto due = std::chrono::steady_clock::now();
  std::unique_lock lock(shared.mutex);
  for (bool last = false; !last;) {
    const bool early = shared.wakeup.wait_until(
        lock, due, [&] { return shared.stop || shared.has_new_context; });
    last = shared.stop;
    shared.has_new_context = false;
    if (early) due = std::chrono::steady_clock::now();
    const std::vector<CudaDevice> devices = shared.devices;
    lock.unlock();
    TelemetryBatch round;
    sampler.SampleOnce(devices, last, round);
    // However slow the driver is, pause for at least half an interval.
    due = std::max(due + interval,
                   std::chrono::steady_clock::now() + interval / 2);
    lock.lock();
    absl::c_move(round.gpus, std::back_inserter(shared.batch.gpus));
    if (shared.batch.samples.size() < kMaxPendingSamples) {
      absl::c_move(round.samples, std::back_inserter(shared.batch.samples));
    } else {
      shared.dropped += round.samples.size();
    }
  }
}

class TelemetrySource final : public recorder::Source {
 public:
  TelemetrySource(const Options& options, recorder::SourceOutput& out)
      : out_(out),
        all_(options.telemetry == Telemetry::kAll),
        interval_(options.telemetry_interval) {
    StartIfNeeded();
  }
  ~TelemetrySource() override { RequestStop(); }

  // Tells the sampler thread which GPUs the process uses, and writes the
  // samples that it has taken.
  void Collect(bool /*flush*/) override {
    StartIfNeeded();
    if (shared_ == nullptr) return;
    std::vector<CudaDevice> devices = Devices();
    std::unique_lock lock(shared_->mutex);
    const auto count_contexts = [](const std::vector<CudaDevice>& all) {
      return absl::c_count_if(all, std::mem_fn(&CudaDevice::has_context));
    };
    if (count_contexts(devices) > count_contexts(shared_->devices)) {
      shared_->has_new_context = true;
      shared_->wakeup.notify_one();
    }
    shared_->devices = std::move(devices);
    const TelemetryBatch batch = std::exchange(shared_->batch, {});
    out_.losses().counters += std::exchange(shared_->dropped, 0);
    const auto status = std::exchange(shared_->status, std::nullopt);
    lock.unlock();
    if (status) out_.SetStatus(*status);
    for (const format::PhysicalGpu& gpu : batch.gpus) {
      out_.record_chunk().Describe(gpu);
    }
    for (const format::Sample& sample : batch.samples) {
      out_.record_chunk().Add(sample);
    }
    if (!batch.samples.empty()) out_.Yield();
  }

  // The first Collect gives the last round of samples an up-to-date list of
  // devices, and the second writes that round.
  void Finish() override {
    if (shared_ == nullptr) return;
    Collect(/*flush=*/true);
    RequestStop();
    const bool ended = thread_.WaitFor(kStopTimeoutNs);
    Collect(/*flush=*/true);
    if (!ended) {
      out_.SetStatus({format::kTelemetrySource, SourceState::kFailed,
                      "NVML did not answer when recording stopped"});
    }
  }

 private:
  // The devices that the trace knows, and whether it has recorded a context or
  // work on each.
  [[nodiscard]] std::vector<CudaDevice> Devices() const {
    std::vector<CudaDevice> devices;
    for (const format::Device& device : out_.devices()) {
      if (!device.cuda_visible) continue;
      devices.push_back({device.id, device.uuid,
                         out_.record_chunk().HasHadContext(device.id),
                         out_.record_chunk().HasHadWork(device.id)});
    }
    return devices;
  }

  // Starts the sampler thread: at once with telemetry=all, and otherwise when
  // CUDA is first recorded.
  void StartIfNeeded() {
    if (shared_ != nullptr || !(all_ || out_.records_cuda())) return;
    shared_ = std::make_shared<SharedState>();
    const auto sample = [shared = shared_, all = all_, interval = interval_] {
      try {
        SampleUntilStopped(*shared, all, interval);
      } catch (const std::exception&) {
        // This message fits the small-string buffer, so it needs no allocation.
        SetStatus(*shared, SourceState::kFailed, "out of memory");
      }
    };
    try {
      thread_ = recorder::InternalThread("sample", sample);
    } catch (const std::system_error&) {
      SetStatus(*shared_, SourceState::kUnavailable, "cannot create a thread");
    }
  }

  void RequestStop() {
    if (shared_ == nullptr) return;
    const std::scoped_lock lock(shared_->mutex);
    shared_->stop = true;
    shared_->wakeup.notify_one();
  }

  recorder::SourceOutput& out_;
  bool all_;
  std::chrono::nanoseconds interval_;
  std::shared_ptr<SharedState> shared_;
  recorder::InternalThread thread_;
};

}  // namespace

SourcePtr StartTelemetry(const Options& options, recorder::SourceOutput& out) {
  const bool automatic = options.telemetry == Telemetry::kAuto && options.gpu &&
                         common::IsTraced(options, common::kCuda) &&
                         !nvml_is_absent;
  if (!automatic && options.telemetry != Telemetry::kAll) return nullptr;
  return std::make_unique<TelemetrySource>(options, out);
}

}  // namespace gpuprof::sources
