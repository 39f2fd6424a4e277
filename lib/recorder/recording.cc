#include "recorder/recording.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "recorder/doorbell.h"
#include "recorder/producer.h"
#include "recorder/ticks.h"

namespace gpuprof::recorder {
namespace {

constexpr int64_t kBusySleepNs = 1'000'000;
// Short enough to follow changes in the clock's rate.
constexpr int64_t kQuietSleepNs = 100'000'000;

// The new thread inherits a full mask, so the program's signals never go to it.
template <typename Function>
std::thread StartThreadWithoutSignals(Function function) {
  sigset_t all;
  sigfillset(&all);
  sigset_t before;
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const absl::Cleanup restore = [&before] {
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  };
  return std::thread(std::move(function));
}

}  // namespace

Recording::Recording(const Options& options, TraceWriter& writer,
                     absl::Span<const SourceStarter> sources)
    : writer_(writer),
      // The rest of the interval is for draining and writing.
      flush_interval_ns_(options.flush_interval.count() / 10 * 9) {
  writer_.PrepareWindow();
  for (const SourceStarter start : sources) {
    if (auto source = start(options, *this)) {
      sources_.push_back(std::move(source));
    }
  }
  const ProducerSettings settings = {
      .ceiling_bytes = options.buffer,
      .block_when_full = options.on_full == OnFull::kBlock,
      .cycle_counter =
          options.clock == Clock::kAuto && CycleCounterIsTrustworthy()};
  const uint32_t window = NewWindowNumber();
  writer_.BeginWindow();
  host_ =
      std::make_unique<HostCollector>(window, settings.cycle_counter, writer_);
  const std::scoped_lock lock(mutex_);  // The thread must not close it first.
  drain_thread_ = StartThreadWithoutSignals([this] { RunDrainThread(); });
  OpenWindow(window, settings);
}

Recording::~Recording() { Stop().IgnoreError(); }

absl::Status Recording::Flush(const std::function<void()>& then) {
  std::unique_lock lock(mutex_);
  flush_request_ = &then;
  drain_doorbell.Ring();
  answered_.wait(lock,
                 [this] { return flush_request_ == nullptr || drain_ended_; });
  flush_request_ = nullptr;
  return status_;
}

absl::Status Recording::Stop() {
  if (drain_thread_.joinable()) {
    CloseWindow();
    {
      const std::scoped_lock lock(mutex_);
      stop_requested_ = true;
    }
    drain_doorbell.Ring();
    drain_thread_.join();
  }
  return status_;
}

void Recording::RunDrainThread() {
  NeverRecordThisThread();
  pthread_setname_np(pthread_self(), "gpuprof");
  absl::Status status;
  try {
    DrainUntilStopped();
    for (const auto& source : sources_) source->Finish();
    WriteGpuChunk();
    host_->Drain();
    writer_.CloseWindow();
    host_->WriteChunk();
    status = writer_.status();
  } catch (const std::exception&) {
    // A message would need memory too.
    status = absl::ResourceExhaustedError("");
  }
  {
    const std::scoped_lock lock(mutex_);
    CloseWindow();
    drain_ended_ = true;
    status_ = status;
  }
  answered_.notify_all();
  sources_.clear();
  host_.reset();
  writer_.Suspend();
  ThreadQueue::TrimMemory();
}

void Recording::DrainUntilStopped() {
  // Even a process that is killed at once leaves a trace that opens.
  host_->WriteChunk();
  int64_t flush_at = NowNs() + flush_interval_ns_;
  while (true) {
    const uint32_t rings = drain_doorbell.rings();
    std::unique_lock lock(mutex_);
    if (stop_requested_) return;
    const std::function<void()>* request = flush_request_;
    lock.unlock();

    const int64_t now = NowNs();
    const bool flush = request != nullptr || now >= flush_at;
    for (const auto& source : sources_) source->Collect(flush);
    const bool busy = host_->Drain();
    if (flush) {
      WriteAll();
      flush_at = now + flush_interval_ns_;
    }
    if (request != nullptr) {
      (*request)();
      lock.lock();
      flush_request_ = nullptr;
      status_ = writer_.status();
      lock.unlock();
      answered_.notify_all();
    }
    const int64_t sleep_ns = std::clamp<int64_t>(
        flush_at - NowNs(), 0, busy ? kBusySleepNs : kQuietSleepNs);
    drain_doorbell.Wait(rings, sleep_ns, /*dozing=*/!busy);
  }
}

void Recording::WriteGpuChunk() {
  if (gpu_chunk_->records() == 0 && !devices_changed_) return;
  // The scopes go first, so that wherever the file is cut, each call that it
  // holds has the scopes around it.
  host_->Drain();
  host_->WriteChunk();
  writer_.Write(gpu_chunk_->Finish(devices_),
                {.gpu_records = gpu_chunk_->records()});
  gpu_chunk_ = std::make_unique<format::GpuChunk>();
  devices_changed_ = false;
}

void Recording::WriteAll() {
  WriteGpuChunk();
  if (host_->has_events() || writer_.has_news()) host_->WriteChunk();
}

void Recording::Pause() {
  if (gpu_chunk_->size() >= writer_.chunk_bytes()) {
    WriteGpuChunk();
  } else {
    host_->Drain();
  }
}

void Recording::SetDevice(format::Device device) {
  std::erase_if(devices_, [&](const format::Device& known) {
    return known.uuid == device.uuid;
  });
  devices_.push_back(std::move(device));
  devices_changed_ = true;
}

void Recording::SetStatus(format::SourceStatus status) {
  writer_.SetSourceStatus(std::move(status));
}

}  // namespace gpuprof::recorder
