// Runs one period of recording (a "window") and its background thread, the
// drain thread. That thread collects events from the program's threads and
// records from sources such as CUPTI, and writes both as chunks, the
// self-contained blocks of a trace. It also serves flush and status requests,
// and saves a snapshot of the trace when a scope is slow.
#include "record/recorder/recording.h"

#include <algorithm>
#include <utility>

#include "record/recorder/budget.h"
#include "record/recorder/call_tree.h"
#include "record/recorder/controller.h"
#include "record/recorder/doorbell.h"
#include "record/recorder/notice.h"
#include "record/recorder/producer.h"
#include "record/recorder/watchers.h"

namespace gpuprof::recorder {
namespace {

using common::NowNs;

// The sleep between two passes over the queues while events are arriving.
constexpr int64_t kBusySleepNs = 1'000'000;
// Each pass reads the cycle counter and the system clock together, to convert
// timestamps, so even the idle sleep must be short enough to track changes in
// the clock's rate.
constexpr int64_t kIdleSleepNs = 100'000'000;

// How often open scopes are checked against the `snapshot_on` limits.
constexpr int64_t kScopeCheckIntervalNs = 50'000'000;

// How often to free unused memory and check whether the program has ended.
constexpr int64_t kHousekeepingNs = 1'000'000'000;
// A heartbeat is a chunk without events. It shows how long a program that was
// later killed had hung. The interval between heartbeats is max(flush interval,
// min(time since the last event / kHeartbeatDivisor, kMaxHeartbeatNs)). A
// hang's duration is then accurate to within a flush interval or 2%, and the
// first hour of a hang costs about 350 chunks.
constexpr int64_t kHeartbeatDivisor = 64;
constexpr int64_t kMaxHeartbeatNs = TraceWriter::kMaxHeartbeatNs;
// A warning is printed if a scope that `snapshot_on` names has not occurred
// within this time.
constexpr int64_t kNameWaitNs = 60'000'000'000;

}  // namespace

Recording::Recording(const Options& options,
                     absl::Span<TraceWriter* const> writers,
                     absl::Span<const SourceStarter> sources,
                     TriggeredSnapshots* snapshots, RunningTotals& totals)
    : writers_(writers.begin(), writers.end()),
      // The last 10% of the interval is left for draining and writing.
      flush_interval_ns_(options.flush_interval.count() / 10 * 9),
      detector_(common::ParseTimeLimits(options.snapshot_on).value()),
      snapshots_(snapshots),
      totals_(totals),
      computes_call_tree_(options.summary) {
  for (const SourceStarter start : sources) {
    if (auto source = start(options, *this)) {
      sources_.push_back(std::move(source));
    }
  }
  const ProducerSettings settings = {
      .budget_bytes = ThreadQueueBytes(options),
      .block_when_full = options.on_full == OnFull::kBlock,
      .cycle_counter =
          options.clock == Clock::kAuto && common::CycleCounterIsReliable()};
  const uint32_t window = NewWindowNumber();
  for (TraceWriter* writer : writers) {
    // One trace is enough to find the slow scopes.
    traces_.emplace_back(
        *writer,
        writer != writers.back()
            ? SlowScopeCheck()
            : SlowScopeCheck{
                  detector_.min_limit_ns(),
                  std::bind_front(&SlowScopeDetector::CheckEnded, &detector_)});
  }
  if (computes_call_tree_) traces_.front().AlsoSumInto(totals_.by_path);
  host_ =
      std::make_unique<HostCollector>(window, settings.cycle_counter, traces_);
  // The lock keeps the drain thread from closing the window before it is open.
  const std::scoped_lock lock(mutex_);
  drain_thread_ = InternalThread("drain", [this] { RunDrainThread(); });
  OpenWindow(window, settings);
}

Recording::~Recording() { Stop().IgnoreError(); }

void Recording::AddSource(SourceStarter start, const Options& options) {
  const std::scoped_lock drain_lock(drain_mutex_);
  if (HasEnded()) return;
  if (auto source = start(options, *this)) {
    // Insert at the front. Sources are collected in order, and the telemetry
    // source must stay last because it depends on what the others have
    // collected.
    sources_.insert(sources_.begin(), std::move(source));
  }
}

absl::Status Recording::Submit(const Request& request) {
  std::unique_lock lock(mutex_);
  request_ = &request;
  drain_doorbell.Ring();
  request_done_.wait(lock,
                     [this] { return request_ == nullptr || drain_ended_; });
  // The drain thread clears request_ when it is done. If it is still set, the
  // thread ended without serving it.
  if (std::exchange(request_, nullptr) == nullptr) return absl::OkStatus();
  return status_.ok() ? absl::UnavailableError("the recording has ended")
                      : status_;
}

absl::Status Recording::Flush(const std::function<void()>& callback,
                              bool for_snapshot) {
  return Submit({.flush = for_snapshot ? Flushing::kSnapshot : Flushing::kAll,
                 .callback = callback});
}

void Recording::Describe(format::LiveStatus& status) {
  const std::function<void()> describe = [&] {
    ReportSourceLosses();
    writers_.back()->Describe(status);
    host_->Describe(status);
    status.open_work = OpenWork();
  };
  status.recording =
      Submit({.flush = Flushing::kNone, .callback = describe}).ok();
}

TotalsByName Recording::ReadTotals() {
  TotalsByName totals;
  const std::function<void()> read = [&] {
    totals = totals_.by_name;
    totals.Add(traces_.front().host().name_totals().all());
  };
  // After a failure the drain thread has ended, and has added this window.
  return Submit({.flush = Flushing::kNone, .callback = read}).ok()
             ? totals
             : totals_.by_name;
}

bool Recording::HasEnded() {
  const std::scoped_lock lock(mutex_);
  return drain_ended_;
}

absl::Status Recording::Stop(bool by_program) {
  {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(stop_requested_, true)) {
      if (by_program) stopped_by_program_ns_ = NowNs();
      CloseWindow();
    }
  }
  drain_doorbell.Ring();
  drain_thread_.Join();
  return status_;
}

void Recording::RunDrainThread() {
  std::unique_lock drain_lock(drain_mutex_);
  absl::Status status;
  try {
    DrainUntilStopped(drain_lock);
    status = Finish();
    totals_.by_name.Add(traces_.front().host().name_totals().all());
  } catch (const std::exception&) {
    // The message is empty because allocating one could fail too.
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
  request_done_.notify_all();
  sources_.clear();
  host_.reset();
  traces_.clear();
  for (TraceWriter* writer : writers_) writer->Suspend();
  ThreadQueue::TrimMemory(/*keep_spare=*/false);
}

// Each iteration collects from the sources and the thread queues, writes chunks
// if the flush interval is over or a flush was requested, serves the pending
// request, and sleeps. A first, empty chunk makes the trace readable at once.
void Recording::DrainUntilStopped(std::unique_lock<std::mutex>& drain_lock) {
  KeepHistory();
  WriteAll(Flushing::kAll);
  int64_t flush_at = NowNs() + flush_interval_ns_;
  int64_t housekeeping_at = NowNs() + kHousekeepingNs;
  while (true) {
    const uint32_t rings = drain_doorbell.rings();
    std::unique_lock lock(mutex_);
    if (stop_requested_) return;
    const Request* request = request_;
    lock.unlock();

    const int64_t now = NowNs();
    if (now >= housekeeping_at) {
      if (OnlyInternalThreadsRemain()) return;
      ThreadQueue::TrimMemory(/*keep_spare=*/true);
      housekeeping_at = now + kHousekeepingNs;
    }
    const bool asked_to_flush =
        request != nullptr && request->flush != Flushing::kNone;
    const bool flush = asked_to_flush || now >= flush_at;
    CollectFromSources(flush, /*include_withheld=*/asked_to_flush);
    const bool busy = host_->Drain();
    if (flush) {
      WriteAll(asked_to_flush ? request->flush : Flushing::kPeriodic);
      flush_at = now + flush_interval_ns_;
    }
    if (request != nullptr) {
      request->callback();
      lock.lock();
      request_ = nullptr;
      lock.unlock();
      request_done_.notify_all();
    }
    if (snapshots_ != nullptr) SnapshotIfScopeIsSlow(now);
    const int64_t sleep_ns = std::clamp<int64_t>(
        flush_at - NowNs(), 0, busy ? kBusySleepNs : kIdleSleepNs);
    drain_lock.unlock();
    drain_doorbell.Wait(rings, sleep_ns, /*is_idle=*/!busy);
    drain_lock.lock();
  }
}

// A full trace needs the recent scopes so that OpenWork can say in which scopes
// an unfinished kernel was launched, and a summary needs them for all GPU work.
void Recording::KeepHistory() {
  for (WindowTrace& trace : traces_) {
    if (trace.writer().totals_only() ? records_gpu_work_ : records_cuda_) {
      trace.host().KeepHistory();
    }
  }
}

void Recording::CollectFromSources(bool flush, bool include_withheld) {
  KeepHistory();
  for (const auto& source : sources_) {
    source->Collect(flush);
    if (include_withheld) source->CollectWithheld();
  }
}

absl::Status Recording::Finish() {
  CloseWindow();
  KeepHistory();
  if (!sources_.empty()) {
    // Write the host events first: after a crash, Source::Finish may hang.
    host_->Drain();
    for (WindowTrace& trace : traces_) {
      if (trace.host().has_events()) host_->WriteChunk(trace);
    }
  }
  for (const auto& source : sources_) source->Finish();
  host_->Drain();
  WriteAll(Flushing::kNone);
  // Wait for the earlier chunks, so that the last chunk's loss counters include
  // any that could not be written.
  absl::Status status = AwaitWrites();
  CloseTraces();
  if (!absl::IsDeadlineExceeded(status)) status = AwaitWrites();
  if (snapshots_ == nullptr) return status;

  // A scope that was slow just before the stop still gets its snapshot.
  detector_.WarnOnceOfUnknownNames();
  status.Update(snapshots_->AwaitWrites());
  host_->CheckOpenScopes(detector_);
  const std::optional<std::string> reason = detector_.TakeReason();
  if (reason && !snapshots_->IsRateLimited(NowNs()) && !snapshots_->IsBusy()) {
    snapshots_->Save(writers_.back()->Capture(*reason),
                     writers_.back()->bytes(), *reason, NowNs());
    status.Update(snapshots_->AwaitWrites());
  }
  return status;
}

void Recording::CloseTraces() {
  std::unique_lock lock(mutex_);
  const std::optional<int64_t> stop_ns = stopped_by_program_ns_;
  lock.unlock();
  // The first trace completes the call tree, which the others store for rank 0.
  std::string call_tree;
  for (WindowTrace& trace : traces_) {
    trace.host().EndLastSteps(stop_ns);
    trace.writer().CloseWindow();
    trace.writer().SetCallTree(call_tree);
    host_->WriteChunk(trace, /*list_all_ranges=*/true);
    trace.EndInterval(/*now=*/true, /*list_all_ranges=*/true);
    if (!computes_call_tree_ || &trace != &traces_.front()) continue;
    totals_.dropped_scopes = trace.writer().losses().scopes;
    ++totals_.windows;
    // A forked helper has its parent's rank.
    const uint32_t rank = trace.writer().process().rank.value_or(0);
    if (rank != 0 && !is_forked_child) {
      call_tree = CallTree::Of(totals_.by_path, rank, totals_.windows,
                               totals_.dropped_scopes)
                      .Encode();
    }
  }
}

absl::Status Recording::AwaitWrites() {
  absl::Status status;
  for (TraceWriter* writer : writers_) status.Update(writer->AwaitWrites());
  return status;
}

void Recording::SnapshotIfScopeIsSlow(int64_t now_ns) {
  if (now_ns - last_check_ns_ >= kScopeCheckIntervalNs) {
    last_check_ns_ = now_ns;
    host_->CheckOpenScopes(detector_);
  }
  if (now_ns - began_ns_ >= kNameWaitNs) detector_.WarnOnceOfUnknownNames();
  // Within `snapshot_interval` of the last snapshot, discard the detector's
  // request for another. A slow scope that has ended gets no snapshot, but one
  // that is still open is detected again later.
  if (snapshots_->IsRateLimited(NowNs())) detector_.TakeReason();
  if (snapshots_->IsBusy()) return;
  const std::optional<std::string> reason = detector_.TakeReason();
  if (!reason) return;
  CollectFromSources(/*flush=*/true, /*include_withheld=*/true);
  const int64_t taken_ns = NowNs();
  host_->Drain();
  WriteAll(Flushing::kSnapshot);
  // This snapshot also covers any slow scope that the drain above has found.
  detector_.TakeReason();
  detector_.set_snapshot_ns(taken_ns);
  snapshots_->Save(writers_.back()->Capture(*reason), writers_.back()->bytes(),
                   *reason, taken_ns);
}

std::vector<format::NamedOpenWork> Recording::OpenWork() {
  std::vector<format::NamedOpenWork> open;
  for (const auto& source : sources_) {
    source->ListOpenWork(traces_.back().host().history(), open);
  }
  return open;
}

void Recording::ReportSourceLosses() {
  for (const format::LossCounter& counter : format::kLossCounters) {
    // A source may lower a count, and the unsigned difference then wraps
    // around.
    const uint64_t change =
        source_losses_.*counter.count - reported_source_losses_.*counter.count;
    for (TraceWriter* writer : writers_) {
      writer->losses().*counter.count += change;
    }
  }
  reported_source_losses_ = source_losses_;
}

void Recording::WriteRecordChunk() {
  ReportSourceLosses();
  if (record_chunk_.records() == 0 && !record_chunk_is_due_) return;
  // Write the scopes first, so that even in a truncated file every API call has
  // its enclosing scopes. A summary needs them only to have been read.
  host_->Drain();
  for (WindowTrace& trace : traces_) {
    if (!trace.writer().totals_only()) host_->WriteChunk(trace);
  }
  // A full trace adds the open work to `record_chunk_`, but it comes last.
  const std::vector<format::NamedOpenWork> open_work = OpenWork();
  for (WindowTrace& trace : traces_) {
    trace.AddRecords(record_chunk_, devices_, open_work);
  }
  record_chunk_.Clear();
  record_chunk_is_due_ = false;
}

bool Recording::IsHeartbeatDue(WindowTrace& trace, int64_t now_ns) const {
  const TraceWriter& writer = trace.writer();
  // A rank can hang a job even outside any scope.
  if (!host_->has_open_scopes() && !writer.communicates()) return false;
  const int64_t interval_ns =
      writer.has_rare_heartbeats()
          ? kMaxHeartbeatNs
          : std::min((now_ns - last_event_ns_) / kHeartbeatDivisor,
                     kMaxHeartbeatNs);
  return now_ns - trace.last_flush_ns >= interval_ns;
}

void Recording::WriteAll(Flushing flush) {
  WriteRecordChunk();
  const int64_t now = NowNs();
  for (WindowTrace& trace : traces_) {
    const bool has_sums = trace.WriteRecordSums();
    const bool has_events = trace.host().has_events();
    if (has_events) last_event_ns_ = now;
    if (flush < Flushing::kAll && !has_events && !has_sums &&
        !trace.writer().HasMetadataChanges() &&
        (flush == Flushing::kNone || !IsHeartbeatDue(trace, now))) {
      continue;
    }
    const bool is_copied =
        flush == Flushing::kSnapshot && &trace == &traces_.back();
    host_->WriteChunk(trace, /*list_all_ranges=*/is_copied);
    trace.EndInterval(/*now=*/is_copied, /*list_all_ranges=*/is_copied);
    trace.last_flush_ns = now;
  }
}

void Recording::Yield() {
  if (record_chunk_.size() >= writers_.back()->chunk_bytes()) {
    WriteRecordChunk();
  } else {
    host_->Drain();
  }
}

void Recording::YieldDuringWait(int64_t since_ns) {
  Yield();
  const int64_t now = NowNs();
  if (now - since_ns > flush_interval_ns_ / 10 &&
      now - traces_.front().last_flush_ns > flush_interval_ns_) {
    WriteAll(Flushing::kNone);
  }
}

void Recording::SetDevice(format::Device device) {
  std::erase_if(devices_, [&](const format::Device& known) {
    return known.uuid == device.uuid &&
           (!device.uuid.empty() || known.id == device.id);
  });
  devices_.push_back(std::move(device));
  record_chunk_is_due_ = true;
}

void Recording::SetStatus(format::SourceStatus status) {
  records_cuda_ |= status.name == format::kCuptiSource &&
                   status.state == format::SourceState::kRecording;
  records_gpu_work_ |= format::DescribeSource(status.name).records_gpu_work &&
                       status.state == format::SourceState::kRecording;
  for (TraceWriter* writer : writers_) writer->SetSourceStatus(status);
}

}  // namespace gpuprof::recorder
