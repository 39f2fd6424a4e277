// Samples on a thread of its own, since the driver may keep a caller waiting.
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/options/recording_options.h"
#include "common/clock/ticks.h"
#include "record/recorder/exit_order.h"
#include "record/recorder/own_thread.h"
#include "record/sources/sources.h"
#include "record/sources/telemetry/sampler.h"

namespace gpuprof::sources {
namespace {

using format::SourceState;

constexpr int64_t kLastRoundNs = 2'000'000'000;
constexpr size_t kMaxWaiting = 8192;

constinit std::atomic<bool> nvml_is_absent = false;
constinit std::atomic<bool> nvml_has_loaded = false;

// It outlives the source if the driver never answers.
struct Shared {
  std::mutex mutex;
  std::condition_variable woken;
  bool stop = false;
  bool has_new_context = false;  // Its GPU is sampled without delay.
  std::vector<CudaDevice> devices;
  Sampled sampled;
  uint64_t dropped = 0;
  std::optional<format::SourceStatus> status;
};

void Tell(Shared& shared, SourceState state, std::string detail = "") {
  const std::scoped_lock lock(shared.mutex);
  shared.status = {format::kTelemetrySource, state, std::move(detail)};
}

void SampleUntilStopped(Shared& shared, bool all,
                        std::chrono::nanoseconds interval) {
  auto gpus = telemetry::Gpus::Open();
  if (gpus.ok()) {
    if (!nvml_has_loaded.exchange(true)) {
      recorder::StopBeforeEarlierExitHandlers();
    }
    Tell(shared, SourceState::kRecording);
  } else if (all) {
    Tell(shared, SourceState::kRecording,
         absl::StrCat("only the host is sampled, because ",
                      gpus.status().message()));
  } else if (absl::IsNotFound(gpus.status())) {
    nvml_is_absent = true;
    return;
  } else {
    return Tell(shared, SourceState::kUnavailable,
                std::string(gpus.status().message()));
  }
  Sampler sampler(gpus.ok() ? *std::move(gpus) : nullptr, all);
  auto due = std::chrono::steady_clock::now();
  std::unique_lock lock(shared.mutex);
  for (bool last = false; !last;) {
    const bool early = shared.woken.wait_until(
        lock, due, [&] { return shared.stop || shared.has_new_context; });
    last = shared.stop;
    shared.has_new_context = false;
    if (early) due = std::chrono::steady_clock::now();
    const std::vector<CudaDevice> devices = shared.devices;
    lock.unlock();
    Sampled round;
    sampler.Round(devices, last, round);
    // However slow the driver is, it is left alone for half the interval.
    due = std::max(due + interval,
                   std::chrono::steady_clock::now() + interval / 2);
    lock.lock();
    absl::c_move(round.boards, std::back_inserter(shared.sampled.boards));
    if (shared.sampled.samples.size() < kMaxWaiting) {
      absl::c_move(round.samples, std::back_inserter(shared.sampled.samples));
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
    BeginIfDue();
  }
  ~TelemetrySource() override { AskToStop(); }

  void Collect(bool /*flush*/) override {
    BeginIfDue();
    if (shared_ == nullptr) return;
    std::vector<CudaDevice> devices = Devices();
    std::unique_lock lock(shared_->mutex);
    const auto contexts = [](const std::vector<CudaDevice>& all) {
      return absl::c_count_if(all, std::mem_fn(&CudaDevice::has_context));
    };
    if (contexts(devices) > contexts(shared_->devices)) {
      shared_->has_new_context = true;
      shared_->woken.notify_one();
    }
    shared_->devices = std::move(devices);
    const Sampled sampled = std::exchange(shared_->sampled, {});
    out_.losses().counters += std::exchange(shared_->dropped, 0);
    const auto status = std::exchange(shared_->status, std::nullopt);
    lock.unlock();
    if (status) out_.SetStatus(*status);
    for (const format::PhysicalGpu& board : sampled.boards) {
      out_.record_chunk().Describe(board);
    }
    for (const format::Sample& sample : sampled.samples) {
      out_.record_chunk().Add(sample);
    }
    if (!sampled.samples.empty()) out_.Pause();
  }

  void Finish() override {
    if (shared_ == nullptr) return;
    Collect(/*flush=*/true);
    AskToStop();
    const bool ended = thread_.WaitFor(kLastRoundNs);
    Collect(/*flush=*/true);
    if (!ended) {
      out_.SetStatus({format::kTelemetrySource, SourceState::kFailed,
                      "NVML did not answer at the end"});
    }
  }

 private:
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

  void BeginIfDue() {
    if (shared_ != nullptr || !(all_ || out_.records_cuda())) return;
    shared_ = std::make_shared<Shared>();
    const auto sample = [shared = shared_, all = all_, interval = interval_] {
      try {
        SampleUntilStopped(*shared, all, interval);
      } catch (const std::exception&) {
        // So short a text needs no memory.
        Tell(*shared, SourceState::kFailed, "out of memory");
      }
    };
    try {
      thread_ = recorder::OwnThread("sample", sample);
    } catch (const std::system_error&) {
      Tell(*shared_, SourceState::kUnavailable, "a thread for it was refused");
    }
  }

  void AskToStop() {
    if (shared_ == nullptr) return;
    const std::scoped_lock lock(shared_->mutex);
    shared_->stop = true;
    shared_->woken.notify_one();
  }

  recorder::SourceOutput& out_;
  bool all_;
  std::chrono::nanoseconds interval_;
  std::shared_ptr<Shared> shared_;
  recorder::OwnThread thread_;
};

}  // namespace

Started StartTelemetry(const Options& options, recorder::SourceOutput& out) {
  const bool may_begin = options.telemetry == Telemetry::kAuto && options.gpu &&
                         common::Traces(options, common::kCuda) && !nvml_is_absent;
  if (!may_begin && options.telemetry != Telemetry::kAll) return nullptr;
  return std::make_unique<TelemetrySource>(options, out);
}

}  // namespace gpuprof::sources
