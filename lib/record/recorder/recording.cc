#include "record/recorder/recording.h"

#include <algorithm>
#include <utility>

#include "common/clock/ticks.h"
#include "record/recorder/budget.h"
#include "record/recorder/doorbell.h"
#include "record/recorder/notice.h"
#include "record/recorder/producer.h"
#include "record/recorder/watchers.h"

namespace gpuprof::recorder {
namespace {

constexpr int64_t kBusySleepNs = 1'000'000;
// Short enough to follow changes in the clock's rate.
constexpr int64_t kQuietSleepNs = 100'000'000;
constexpr int64_t kWatchIntervalNs = 50'000'000;
constexpr int64_t kLookAroundNs = 1'000'000'000;
// So that the trace of a program that hung and was killed shows for how long.
constexpr int64_t kHeartbeatNs = 60'000'000'000;

}  // namespace

Recording::Recording(const Options& options, TraceWriter& writer,
                     absl::Span<const SourceStarter> sources,
                     TriggeredSnapshots* snapshots)
    : writer_(writer),
      // The rest of the interval is for draining and writing.
      flush_interval_ns_(options.flush_interval.count() / 10 * 9),
      slow_(common::ParseTimeLimits(options.snapshot_on).value()),
      snapshots_(snapshots) {
  if (writer.totals_only()) gpu_chunk_.KeepOnlyTotals();
  for (const SourceStarter start : sources) {
    if (auto source = start(options, *this)) {
      sources_.push_back(std::move(source));
    }
  }
  const ProducerSettings settings = {
      .ceiling_bytes = QueueBytes(options),
      .block_when_full = options.on_full == OnFull::kBlock,
      .cycle_counter =
          options.clock == Clock::kAuto && common::CycleCounterIsTrustworthy()};
  const uint32_t window = NewWindowNumber();
  writer_.BeginWindow();
  host_ = std::make_unique<HostCollector>(window, settings.cycle_counter,
                                          writer_, slow_);
  const std::scoped_lock lock(mutex_);  // The thread must not close it first.
  drain_thread_ = OwnThread("drain", [this] { RunDrainThread(); });
  OpenWindow(window, settings);
}

Recording::~Recording() { Stop().IgnoreError(); }

void Recording::AddSource(SourceStarter start, const Options& options) {
  const std::scoped_lock working(working_);
  if (HasEnded()) return;
  if (auto source = start(options, *this)) {
    // Telemetry goes by what the others have collected, and so stays last.
    sources_.insert(sources_.begin(), std::move(source));
  }
}

absl::Status Recording::Ask(const Request& request) {
  std::unique_lock lock(mutex_);
  request_ = &request;
  drain_doorbell.Ring();
  answered_.wait(lock, [this] { return request_ == nullptr || drain_ended_; });
  if (std::exchange(request_, nullptr) == nullptr) return absl::OkStatus();
  return status_.ok() ? absl::UnavailableError("the recording has ended")
                      : status_;
}

absl::Status Recording::Flush(const std::function<void()>& then) {
  return Ask({.flush = true, .then = then});
}

void Recording::Describe(format::LiveStatus& status) {
  const std::function<void()> describe = [&] {
    writer_.Describe(status);
    host_->Describe(status);
    status.open_work = OpenWork();
  };
  status.recording = Ask({.flush = false, .then = describe}).ok();
}

bool Recording::HasEnded() {
  const std::scoped_lock lock(mutex_);
  return drain_ended_;
}

absl::Status Recording::Stop() {
  {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(stop_requested_, true)) CloseWindow();
  }
  drain_doorbell.Ring();
  drain_thread_.Join();
  return status_;
}

void Recording::RunDrainThread() {
  std::unique_lock working(working_);
  absl::Status status;
  try {
    DrainUntilStopped(working);
    status = Finish();
  } catch (const std::exception&) {
    // A message would need memory too.
    status = absl::ResourceExhaustedError("");
    CloseWindow();
    NoticeOnce("recording has stopped: out of memory");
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
  ThreadQueue::TrimMemory(/*keep_recent_need=*/false);
}

void Recording::DrainUntilStopped(std::unique_lock<std::mutex>& working) {
  WriteAll(/*even_if_idle=*/true);
  int64_t flush_at = common::NowNs() + flush_interval_ns_;
  int64_t look_around_at = common::NowNs() + kLookAroundNs;
  while (true) {
    const uint32_t rings = drain_doorbell.rings();
    std::unique_lock lock(mutex_);
    if (stop_requested_) return;
    const Request* request = request_;
    lock.unlock();

    const int64_t now = common::NowNs();
    if (now >= look_around_at) {
      if (OnlyOwnThreadsRemain()) return;
      ThreadQueue::TrimMemory(/*keep_recent_need=*/true);
      look_around_at = now + kLookAroundNs;
    }
    const bool asked_to_flush = request != nullptr && request->flush;
    const bool flush = asked_to_flush || now >= flush_at;
    CollectFromSources(flush, /*withheld_too=*/asked_to_flush);
    const bool busy = host_->Drain();
    if (flush) {
      WriteAll(/*even_if_idle=*/asked_to_flush);
      flush_at = now + flush_interval_ns_;
    }
    if (request != nullptr) {
      request->then();
      lock.lock();
      request_ = nullptr;
      lock.unlock();
      answered_.notify_all();
    }
    if (snapshots_ != nullptr) WatchForSlowScopes(now);
    const int64_t sleep_ns = std::clamp<int64_t>(
        flush_at - common::NowNs(), 0, busy ? kBusySleepNs : kQuietSleepNs);
    working.unlock();
    drain_doorbell.Wait(rings, sleep_ns, /*dozing=*/!busy);
    working.lock();
  }
}

void Recording::CollectFromSources(bool flush, bool withheld_too) {
  if (records_cuda_) host_->KeepHistory();
  for (const auto& source : sources_) {
    source->Collect(flush);
    if (withheld_too) source->CollectWithheld();
  }
}

absl::Status Recording::Finish() {
  CloseWindow();
  if (records_cuda_) host_->KeepHistory();
  if (!sources_.empty()) {
    // After a crash a source may never finish.
    host_->Drain();
    if (host_->has_events()) host_->WriteChunk();
  }
  for (const auto& source : sources_) source->Finish();
  host_->Drain();
  WriteAll(/*even_if_idle=*/false);
  // The last chunk has to count what the disk refused of those before it.
  absl::Status status = writer_.Settle();
  writer_.CloseWindow();
  host_->WriteChunk();
  if (!absl::IsDeadlineExceeded(status)) status = writer_.Settle();
  if (snapshots_ == nullptr) return status;

  slow_.WarnOnceOfUnknownNames();
  status.Update(snapshots_->Settle());
  host_->LookForSlowOpenScopes();
  const std::optional<std::string> reason = slow_.TakeReason();
  if (reason && !snapshots_->TooSoon(common::NowNs()) && !snapshots_->Busy()) {
    snapshots_->Save(writer_.Capture(*reason), writer_.bytes(), *reason,
                     common::NowNs());
    status.Update(snapshots_->Settle());
  }
  return status;
}

void Recording::WatchForSlowScopes(int64_t now_ns) {
  if (now_ns - watched_ns_ >= kWatchIntervalNs) {
    watched_ns_ = now_ns;
    host_->LookForSlowOpenScopes();
  }
  constexpr int64_t kTimeToAppearNs = 60'000'000'000;
  if (now_ns - began_ns_ >= kTimeToAppearNs) slow_.WarnOnceOfUnknownNames();
  // The rate limit forgets a scope that has ended. An open one comes up again.
  if (snapshots_->TooSoon(common::NowNs())) slow_.TakeReason();
  if (snapshots_->Busy()) return;
  const std::optional<std::string> reason = slow_.TakeReason();
  if (!reason) return;
  CollectFromSources(/*flush=*/true, /*withheld_too=*/true);
  const int64_t taken_ns = common::NowNs();
  host_->Drain();
  WriteAll(/*even_if_idle=*/true);
  slow_.TakeReason();
  slow_.NoteSnapshot(taken_ns);
  snapshots_->Save(writer_.Capture(*reason), writer_.bytes(), *reason,
                   taken_ns);
}

std::vector<format::NamedOpenWork> Recording::OpenWork() {
  std::vector<format::NamedOpenWork> open;
  for (const auto& source : sources_) {
    source->ListOpenWork(host_->history(), open);
  }
  return open;
}

void Recording::WriteGpuChunk() {
  if (gpu_chunk_.records() == 0 && !gpu_chunk_is_due_) return;
  // The scopes go first, so that wherever the file is cut, each call that it
  // holds has the scopes around it.
  host_->Drain();
  host_->WriteChunk();
  for (const format::NamedOpenWork& work : OpenWork()) gpu_chunk_.Add(work);
  writer_.Write(gpu_chunk_.Finish(devices_),
                {.gpu_records = gpu_chunk_.records()});
  gpu_chunk_.Clear();
  gpu_chunk_is_due_ = false;
}

void Recording::WriteAll(bool even_if_idle) {
  WriteGpuChunk();
  const int64_t now = common::NowNs();
  if (even_if_idle || host_->has_events() || writer_.HasNews() ||
      (now - written_ns_ >= kHeartbeatNs && host_->has_open_scopes())) {
    host_->WriteChunk();
    written_ns_ = now;
  }
}

void Recording::Pause() {
  if (gpu_chunk_.size() >= writer_.chunk_bytes()) {
    WriteGpuChunk();
  } else {
    host_->Drain();
  }
}

void Recording::PauseDuringWait(int64_t since_ns) {
  Pause();
  const int64_t now = common::NowNs();
  if (now - since_ns > flush_interval_ns_ / 10 &&
      now - written_ns_ > flush_interval_ns_) {
    WriteAll(/*even_if_idle=*/false);
  }
}

void Recording::SetDevice(format::Device device) {
  std::erase_if(devices_, [&](const format::Device& known) {
    return known.uuid == device.uuid &&
           (!device.uuid.empty() || known.id == device.id);
  });
  devices_.push_back(std::move(device));
  gpu_chunk_is_due_ = true;
}

void Recording::SetStatus(format::SourceStatus status) {
  records_cuda_ |= status.name == format::kCuptiSource &&
                   status.state == format::SourceState::kRecording;
  writer_.SetSourceStatus(std::move(status));
}

}  // namespace gpuprof::recorder
