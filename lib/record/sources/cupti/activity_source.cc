// Records GPU activity for one window (start() to stop()): flushes CUPTI's
// activity buffers, decodes their records, and detects launches whose records
// are missing. CUPTI returns a buffer only when all GPU work in it has ended,
// so the buffers that it still has ("held" buffers) are read in place. "Open"
// work is GPU work that was launched but has not been seen to end.
#include "record/sources/cupti/activity_source.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/clock/ticks.h"
#include "record/recorder/notice.h"
#include "record/sources/cupti/error_messages.h"

namespace gpuprof::cupti {
namespace {

using common::NowNs;
using format::SourceState;

// How often CUPTI's clock is sampled while no buffers arrive.
constexpr int64_t kClockIntervalNs = 50'000'000;

}  // namespace

std::string CuptiTimeoutMessage() {
  return "a call of CUPTI did not return in time (see GPUPROF_CUPTI_WAIT)";
}

std::string FatalErrorMessage(const SharedState& shared) {
  return absl::StrCat("CUPTI shut down after a fatal error: ",
                      shared.fatal_error.data());
}

ActivitySource::ActivitySource(SharedState& shared, const Options& options,
                               recorder::SourceOutput& out)
    : shared_(shared),
      out_(out),
      detail_(options.gpu_detail),
      gpu_timeout_ns_(options.gpu_wait.count()),
      cupti_timeout_ns_(options.cupti_wait.count()),
      flush_interval_ns_(options.flush_interval.count()),
      subscription_(std::exchange(shared.warm_up_subscription, nullptr)),
      clock_(shared),
      decoder_(shared, detail_, clock_, open_work_, out),
      reader_(shared, clock_, decoder_, open_work_, out),
      complete_until_ns_(NowNs()),
      flushed_ns_(complete_until_ns_) {
  if (subscription_ == nullptr) {
    subscription_ = std::make_shared<Subscription>(shared);
  }
  shared_.buffers.Open(options.gpu_buffer);
  // Buffers are sized to fill in a quarter of the flush interval, and in at
  // most 250 ms, because CUPTI returns only full ones while a GPU is busy.
  shared_.target_fill_ns =
      std::min<int64_t>(flush_interval_ns_, 1'000'000'000) / 4;
  shared_.cupti_timeout_ns = cupti_timeout_ns_;
  shared_.correlation_ids.BeginSubscription();
}

ActivitySource::~ActivitySource() {
  // After Finish, this only unsubscribes. Without Finish, it also stops tracing
  // and discards the unread records.
  const auto end = [&shared = shared_, subscription = subscription_,
                    counters = counters_] {
    if (counters != nullptr && !shared.is_shut_down) counters->Finish();
    subscription->StopRecords(/*taken_over=*/false);
    while (const std::optional<Buffer> unread = shared.buffers.PopFilled()) {
      shared.CountAndDiscard(*unread);
    }
    shared.buffers.Close();
    subscription->End();
  };
  try {
    // After a timeout, `end` is queued behind the blocked call and runs
    // whenever that call returns. With no timeout and no Finish, the destructor
    // may be running on one of the program's threads, which needs
    // RunFromAppThread.
    if (timed_out_ || finished_) {
      thread_.Run(end, timed_out_ ? 0 : cupti_timeout_ns_);
    } else {
      thread_.RunFromAppThread(end, cupti_timeout_ns_);
    }
  } catch (const std::exception&) {
    end();
  }
}

absl::Status ActivitySource::Begin(const Options& options) {
  // Shared, because a task that times out outlives this call. The initial error
  // remains if the task throws.
  const auto status = std::make_shared<absl::Status>(
      absl::ResourceExhaustedError("out of memory"));
  const auto begin = [subscription = subscription_, options, status] {
    *status = subscription->Begin(options);
  };
  timed_out_ = !thread_.RunFromAppThread(begin, cupti_timeout_ns_);
  if (timed_out_) return absl::DeadlineExceededError(CuptiTimeoutMessage());
  if (!status->ok()) return *status;
  // If CUDA is already in use, fetch the records of its devices and contexts at
  // once. Telemetry (the periodic samples of power, utilization and so on)
  // needs those records to know which GPUs to sample.
  shared_.flush_requested = shared_.cuda_is_ready.load();
  limitations_ = subscription_->limitations();
  using enum SourceState;
  const auto state = [](bool on) { return on ? kRecording : kOff; };
  out_.SetStatus(
      {format::kCudaCallSource, state(detail_ != GpuDetail::kKernels), ""});
  out_.SetStatus(
      {format::kCudaDetailSource, state(detail_ == GpuDetail::kFull), ""});
  ReportStatus();
  BeginCounters(options);
  return absl::OkStatus();
}

bool ActivitySource::CallCupti(CuptiThread::Task task) {
  if (shared_.is_shut_down || timed_out_) return false;
  const int64_t start_ns = NowNs();
  timed_out_ = !thread_.Run(std::move(task), cupti_timeout_ns_,
                            [&] { out_.YieldDuringWait(start_ns); });
  if (timed_out_) Fail(CuptiTimeoutMessage());
  return !timed_out_ && !shared_.is_shut_down;
}

bool ActivitySource::Flush(uint32_t flag) {
  const auto result = std::make_shared<CUptiResult>(CUPTI_SUCCESS);
  const auto flush = [&shared = shared_, flag, result] {
    if (!shared.is_shut_down) *result = shared.api.flush_all(flag);
    if (shared.is_shut_down) return;
    shared.discarded_records += shared.subscriber.TakeDroppedRecords();
  };
  if (!CallCupti(flush)) return false;
  if (*result == CUPTI_SUCCESS) return true;
  Fail(absl::StrCat("cannot fetch CUPTI's records: ", Explain(*result)));
  return false;
}

void ActivitySource::SampleClock() {
  clock_sampled_ns_ = NowNs();
  const auto read = [this]() -> std::optional<ClockMap::Sample> {
    const auto sample = std::make_shared<std::optional<ClockMap::Sample>>();
    const auto task = [&shared = shared_, sample] {
      *sample = CuptiClock::Read(shared);
    };
    return CallCupti(task) ? *sample : std::nullopt;
  };
  if (clock_.Update(read)) ++out_.losses().clock_steps;
}

void ActivitySource::ReadReturned(bool forced) {
  // Reads only the buffers that are already filled: the clock sample below
  // covers just those, and a busy program must not keep the drain thread in
  // this loop.
  size_t count = shared_.buffers.filled_count();
  if (count > 0) shared_.cuda_is_ready = true;
  if (count > 0 || NowNs() - clock_sampled_ns_ > kClockIntervalNs) {
    SampleClock();
  }
  for (; count > 0; --count) {
    const std::optional<Buffer> buffer = shared_.buffers.PopFilled();
    if (!buffer) break;
    // The buffer may hold the end of work that is listed as open.
    const bool had_open_work = !open_work_.empty();
    reader_.ReadReturned(*buffer, forced);
    shared_.buffers.Recycle(*buffer);
    if (had_open_work) out_.NoteOpenWorkChanged();
    out_.Yield();
  }
  out_.losses().gpu_records += shared_.discarded_records.exchange(0);
  if (shared_.is_shut_down) Fail(FatalErrorMessage(shared_));
}

bool ActivitySource::ReadHeld(const std::vector<Buffer>& held) {
  held_read_failed_ = reader_.early_reads_are_wrong();
  if (held_read_failed_ || clock_.has_wrong_rate()) return false;
  // BufferReader trusts a record only if it is the same before and after a
  // flush.
  std::vector<BufferReader::Copy> copies;
  copies.reserve(held.size());
  for (const Buffer& buffer : held) {
    copies.push_back(BufferReader::CopyOf(buffer));
  }
  if (!Flush(0)) return false;
  shared_.cuda_is_ready = true;
  SampleClock();
  if (clock_.has_wrong_rate()) return false;
  bool has_records = false;
  for (size_t i = 0; i < held.size(); ++i) {
    has_records |= reader_.ReadHeld(held[i], copies[i]);
    out_.Yield();
  }
  held_read_failed_ = !has_records;
  return has_records;
}

void ActivitySource::FlushAndRead(uint64_t stale_before) {
  const Launches launched = shared_.launches.Read();
  const int64_t start_ns = NowNs();
  missing_launches_.AddCheckpoint(start_ns, launched, decoder_.work_seen());
  launches_at_flush_ = launched.total();
  const bool flushed = Flush(0);
  ReadReturned(/*forced=*/false);
  if (!flushed) return;
  // A buffer that stays unread may hide any work launched since it was issued,
  // so the trace is complete only up to the oldest such buffer.
  std::vector<Buffer> stale = shared_.buffers.ListUnread();
  const auto fresh = absl::c_find_if(stale, [&](const Buffer& buffer) {
    return buffer.serial >= stale_before;
  });
  int64_t complete_until_ns =
      fresh == stale.end() ? start_ns : std::min(start_ns, fresh->issued_ns);
  stale.erase(fresh, stale.end());
  held_read_failed_ = false;
  if (!stale.empty() && !ReadHeld(stale)) {
    complete_until_ns = std::min(complete_until_ns, stale.front().issued_ns);
  }
  ReadReturned(/*forced=*/false);
  UpdateCompleteness(complete_until_ns);
}

// The fallback for when held buffers cannot be read in place. A forced flush
// loses the timestamps of running work, so it is used only after the GPUs have
// finished nothing for a whole flush interval.
void ActivitySource::ForceFlushIfStalled() {
  const int64_t finished = decoder_.work_seen().total();
  const bool made_progress =
      std::exchange(finished_work_at_flush_, finished) != finished;
  if (made_progress || !held_read_failed_ || taken_over_) return;
  if (Flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)) {
    ReadReturned(/*forced=*/true);
    out_.NoteOpenWorkChanged();
  }
}

void ActivitySource::UpdateCompleteness(int64_t complete_until_ns) {
  const int64_t now_ns = NowNs();
  if (taken_over_) open_work_.Clear();
  if (!open_work_.empty()) out_.NoteOpenWorkChanged();
  open_work_.RemoveAbandonedThatEnded(now_ns);
  const int64_t missing = missing_launches_.CountMissing(
      complete_until_ns, decoder_.work_seen(), open_work_.Count());
  // Negative if records that were counted as missing have arrived late.
  const int64_t growth =
      missing - std::exchange(launches_without_work_, missing);
  out_.losses().launches_without_work += growth;
  if (growth != 0) out_.NoteOpenWorkChanged();
  if (missing == 0) unrecorded_span_.reset();

  const uint64_t activity = shared_.buffers.issued_count() + reader_.records() +
                            out_.losses().gpu_records;
  const int64_t launches = shared_.launches.Read().total();
  // Each launch should produce at least an API record. If there were launches
  // but no new buffer or record, another tool is receiving the records.
  const bool is_silent = activity == activity_at_update_ &&
                         launches_at_flush_ > launches_at_update_;
  activity_at_update_ = activity;
  launches_at_update_ = launches;
  if (growth > 0) {
    const int64_t from_ns =
        unrecorded_span_ ? unrecorded_span_->start_ns : complete_until_ns_;
    unrecorded_span_ = format::Span{from_ns, now_ns - from_ns};
    // With CUPTI's multi-subscriber functions (V2; see subscriber.h) each tool
    // has its own callbacks, so there is no takeover. At the detail kKernels
    // there are no API records, so the lack of records proves nothing.
    if (is_silent && !shared_.subscriber.uses_v2() &&
        detail_ != GpuDetail::kKernels) {
      OnTakeover();
    }
  }
  complete_until_ns_ = std::max(complete_until_ns_, complete_until_ns);
}

// Always reads the buffers that CUPTI has returned. `flush` is true for a
// periodic flush, which also reads in place the buffers that CUPTI has held
// since before the previous periodic flush; younger buffers will probably be
// returned soon. If instead SharedState::flush_requested is set, as after a new
// context, every held buffer is read in place.
void ActivitySource::Collect(bool flush) {
  if (flush) {
    const int64_t now_ns = NowNs();
    FlushAndRead(
        std::exchange(issued_at_flush_, shared_.buffers.issued_count()));
    // Flushes in quick succession would mistake any running kernel for a stall.
    if (now_ns - flushed_ns_ >= flush_interval_ns_ / 2) {
      ForceFlushIfStalled();
      flushed_ns_ = now_ns;
    }
  } else if (shared_.flush_requested.exchange(false)) {
    FlushAndRead(shared_.buffers.issued_count());
  } else {
    ReadReturned(/*forced=*/false);
  }
  ReportStatus();
  CollectCounters();
  shared_.stream_names.Write(stream_names_written_, out_.record_chunk());
  shared_.graph_nodes.Write(out_);
}

// Called for an explicit flush or a snapshot, and by Finish. Reads every buffer
// that CUPTI holds, however young.
void ActivitySource::CollectWithheld() {
  shared_.flush_requested = false;
  FlushAndRead(shared_.buffers.issued_count());
  list_all_names_ = true;
  // Forces a chunk (a block of the trace file) to be written, so that the trace
  // states that it is complete up to now.
  if (reader_.records() > 0) out_.NoteOpenWorkChanged();
}

void ActivitySource::ListOpenWork(const recorder::ScopeHistory& scopes,
                                  std::vector<format::NamedOpenWork>& out) {
  open_work_.List(scopes, /*provisional=*/!finished_,
                  std::exchange(list_all_names_, false), out);
  // An entry of `out` without a stream stands for the launches that have no
  // record. Entries are provisional until Finish, because their work may still
  // be recorded.
  if (unrecorded_span_) {
    out.push_back({{.span = *unrecorded_span_, .provisional = !finished_}});
  }
  if (finished_) {
    unrecorded_span_.reset();
    return open_work_.Clear();
  }
  // A last entry, without a stream or a duration, tells readers of the trace up
  // to when the GPU records are complete.
  out.push_back({{.span = {complete_until_ns_}, .provisional = true}});
}

// Waits, up to the option gpu_wait, for running GPU work. A flush that is not
// forced leaves with CUPTI the buffers that contain such work, so flushing
// until they come back has the effect of a device synchronization. Unlike a
// synchronization, it can neither hang on a kernel that never ends nor break a
// stream capture.
void ActivitySource::WaitForRunningWork() {
  const uint64_t issued = shared_.buffers.issued_count();
  const int64_t deadline_ns = NowNs() + gpu_timeout_ns_;
  while (Flush(0)) {
    ReadReturned(/*forced=*/false);
    const std::vector<Buffer> unread = shared_.buffers.ListUnread();
    if (unread.empty() || unread.front().serial >= issued || taken_over_ ||
        NowNs() >= deadline_ns) {
      return;
    }
    common::SleepNs(1'000'000);
    out_.Yield();
  }
}

void ActivitySource::Finish() {
  WaitForRunningWork();
  // Saves what is available first, in case stopping CUPTI never returns.
  CollectWithheld();
  ReportStatus();
  stopping_ = true;
  const auto stop = [&shared = shared_, subscription = subscription_,
                     counters = counters_, taken_over = taken_over_] {
    if (counters != nullptr && !shared.is_shut_down) counters->Finish();
    subscription->StopRecords(taken_over);
    if (shared.is_shut_down) return;
    shared.discarded_records += shared.subscriber.TakeDroppedRecords();
  };
  const uint64_t issued_before_stop = shared_.buffers.issued_count();
  const bool stopped = CallCupti(stop);
  ReadReturned(/*forced=*/true);
  // A buffer that a forced flush does not bring back went to another tool.
  std::vector<Buffer> lost = shared_.buffers.ListUnread();
  // Buffers issued later belong to launches that raced with the end of the
  // window, and are not losses.
  std::erase_if(lost, [issued_before_stop](const Buffer& buffer) {
    return buffer.serial >= issued_before_stop;
  });
  if (stopped && !lost.empty() && lost.front().issued_ns < complete_until_ns_ &&
      !shared_.subscriber.uses_v2()) {
    OnTakeover();
  }
  if (stopped) UpdateCompleteness(NowNs());
  ReportStatus();
  CollectCounters();
  shared_.stream_names.Write(stream_names_written_, out_.record_chunk());
  shared_.graph_nodes.Write(out_);
  out_.losses().gpu_buffers += lost.size();
  shared_.buffers.Close();
  if (launches_without_work_ > 0 && !failed_) {
    recorder::NoticeOnce(
        "GPU activity is incomplete: some launches have no record of their "
        "kernels");
  }
  finished_ = list_all_names_ = true;
  if (reader_.records() > 0 || !open_work_.empty() || unrecorded_span_) {
    out_.NoteOpenWorkChanged();
  }
}

void ActivitySource::BeginCounters(const Options& options) {
  const char* source = CounterSourceName(options);
  if (source == nullptr) return;
  auto counters =
      shared_.subscriber.uses_v2()
          ? absl::UnavailableError(
                "an earlier window or another tool has enabled CUPTI sharing")
          : Counters::Make(shared_.api, options);
  if (counters.ok()) {
    counters_ = *std::move(counters);
    timed_out_ = !thread_.RunFromAppThread(
        [subscription = subscription_, attached = counters_] {
          subscription->AttachCounters(attached);
        },
        cupti_timeout_ns_);
    if (timed_out_) Fail(CuptiTimeoutMessage());
    return;
  }
  const std::string reason(counters.status().message());
  out_.SetStatus({source, SourceState::kUnavailable, reason});
  recorder::NoticeOnce("tracing continues without counters: " + reason);
}

void ActivitySource::CollectCounters() {
  if (counters_ == nullptr || shared_.is_shut_down) return;
  CallCupti([counters = counters_] { counters->PollIfDue(); });
  counters_->Collect(clock_.map(), out_);
}

void ActivitySource::OnTakeover() {
  taken_over_ = true;
  open_work_.Clear();
  Fail(
      "another tool, such as torch.profiler, has taken CUPTI over and receives "
      "its records");
}

void ActivitySource::Fail(const std::string& reason) {
  if (std::exchange(failed_, true)) return;
  out_.SetStatus({format::kCuptiSource, SourceState::kFailed, reason});
  recorder::NoticeOnce(absl::StrCat("GPU activity is incomplete: ", reason));
}

void ActivitySource::ReportStatus() {
  using enum SourceState;
  if (clock_.has_wrong_rate()) {
    Fail(
        "CUPTI's clock does not count nanoseconds; torch.profiler causes that "
        "for the rest of a process");
  }
  std::vector<std::string> details = limitations_;
  if (decoder_.unattributed_nodes() > 0) {
    details.emplace_back(
        "the work of some CUDA graphs is not attributed to a scope, because "
        "CUPTI before 13.1 update 1 gives graph launches wrong correlation ids "
        "after a process's first window");
  }
  if (reader_.misread_times() > 0) {
    details.emplace_back(
        "CUPTI changed the times of some GPU work after gpuprof had read them "
        "from a withheld buffer");
  }
  const auto report = [this](const format::SourceStatus& status,
                             format::SourceStatus& reported) {
    if (std::exchange(reported, status) != status) out_.SetStatus(status);
  };
  if (!failed_) {
    report({format::kCuptiSource, kRecording, absl::StrJoin(details, "; ")},
           status_);
  }
  // Stopping disables unified-memory records, which is not a status to report.
  if (stopping_) return;
  const format::SourceStatus off = {format::kUnifiedMemorySource, kOff, ""};
  report(detail_ == GpuDetail::kKernels ? off : shared_.unified_memory.status(),
         unified_memory_status_);
}

}  // namespace gpuprof::cupti
