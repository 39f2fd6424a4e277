#include "record/sources/cupti/activity_source.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/clock/ticks.h"
#include "record/recorder/notice.h"
#include "record/sources/cupti/results.h"

namespace gpuprof::cupti {
namespace {

using common::NowNs;
using format::SourceState;

// Without records, the clock is read only this often.
constexpr int64_t kClockIntervalNs = 50'000'000;

}  // namespace

std::string NoAnswerFromCupti() {
  return "a call of CUPTI did not return in time (see GPUPROF_CUPTI_WAIT)";
}

std::string FatalError(const SharedState& shared) {
  return absl::StrCat("CUPTI shut down after a fatal error: ",
                      shared.cause_of_death.data());
}

ActivitySource::ActivitySource(SharedState& shared, const Options& options,
                               recorder::SourceOutput& out)
    : shared_(shared),
      out_(out),
      detail_(options.gpu_detail),
      gpu_wait_ns_(options.gpu_wait.count()),
      cupti_wait_ns_(options.cupti_wait.count()),
      flush_interval_ns_(options.flush_interval.count()),
      subscription_(std::exchange(shared.warm_subscription, nullptr)),
      clock_(shared),
      decoder_(shared, detail_, clock_, open_work_, out),
      reader_(shared, clock_, decoder_, open_work_, out),
      complete_until_ns_(NowNs()),
      flushed_ns_(complete_until_ns_) {
  if (subscription_ == nullptr) {
    subscription_ = std::make_shared<Subscription>(shared);
  }
  shared_.buffers.Open(options.gpu_buffer);
  shared_.buffer_fill_ns =
      std::min<int64_t>(flush_interval_ns_, 1'000'000'000) / 4;
  shared_.cupti_wait_ns = cupti_wait_ns_;
  shared_.correlation_ids.BeginSubscription();
}

ActivitySource::~ActivitySource() {
  const auto end = [&shared = shared_, subscription = subscription_,
                    counters = counters_] {
    if (counters != nullptr && !shared.dead) counters->Finish();
    subscription->StopRecords(/*taken_over=*/false);
    while (const std::optional<Buffer> unread = shared.buffers.NextFilled()) {
      shared.CountAndDiscard(*unread);
    }
    shared.buffers.Close();
    subscription->End();
  };
  try {
    // Behind a call that has not returned, it runs whenever that does.
    if (gave_up_ || finished_) {
      thread_.Run(end, gave_up_ ? 0 : cupti_wait_ns_);
    } else {
      thread_.RunForProgram(end, cupti_wait_ns_);
    }
  } catch (const std::exception&) {
    end();
  }
}

absl::Status ActivitySource::Begin(const Options& options) {
  const auto status =
      std::make_shared<absl::Status>(absl::ResourceExhaustedError("no memory"));
  const auto begin = [subscription = subscription_, options, status] {
    *status = subscription->Begin(options);
  };
  gave_up_ = !thread_.RunForProgram(begin, cupti_wait_ns_);
  if (gave_up_) return absl::DeadlineExceededError(NoAnswerFromCupti());
  if (!status->ok()) return *status;
  shared_.flush_is_wanted = shared_.cuda_is_ready.load();
  shortcomings_ = subscription_->shortcomings();
  const auto state = [](bool on) {
    return on ? SourceState::kRecording : SourceState::kOff;
  };
  out_.SetStatus(
      {format::kCudaCallSource, state(detail_ != GpuDetail::kKernels), ""});
  out_.SetStatus(
      {format::kCudaDetailSource, state(detail_ == GpuDetail::kFull), ""});
  ReportStatus();
  BeginCounters(options);
  return absl::OkStatus();
}

bool ActivitySource::Call(CuptiThread::Task task) {
  if (shared_.dead || gave_up_) return false;
  const int64_t began_ns = NowNs();
  gave_up_ = !thread_.Run(std::move(task), cupti_wait_ns_,
                          [&] { out_.PauseDuringWait(began_ns); });
  if (gave_up_) Fail(NoAnswerFromCupti());
  return !gave_up_ && !shared_.dead;
}

bool ActivitySource::Flush(uint32_t flag) {
  const auto result = std::make_shared<CUptiResult>(CUPTI_SUCCESS);
  const auto flush = [&shared = shared_, flag, result] {
    if (!shared.dead) *result = shared.api.flush_all(flag);
    if (shared.dead) return;
    shared.discarded_records += shared.subscriber.TakeDroppedRecords();
  };
  if (!Call(flush)) return false;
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
    return Call(task) ? *sample : std::nullopt;
  };
  if (clock_.Sample(read)) ++out_.losses().clock_steps;
}

void ActivitySource::ReadReturned(bool forced) {
  // Only those filled by now: the clock is known this far, and a busy program
  // must not keep the drain thread here.
  size_t count = shared_.buffers.filled_count();
  if (count > 0) shared_.cuda_is_ready = true;
  if (count > 0 || NowNs() - clock_sampled_ns_ > kClockIntervalNs) {
    SampleClock();
  }
  for (; count > 0; --count) {
    const std::optional<Buffer> buffer = shared_.buffers.NextFilled();
    if (!buffer) break;
    const bool had_open_work = !open_work_.empty();
    reader_.ReadReturned(*buffer, forced);
    shared_.buffers.Recycle(*buffer);
    if (had_open_work) out_.NoteOpenWorkChanged();
    out_.Pause();
  }
  out_.losses().gpu_records += shared_.discarded_records.exchange(0);
  if (shared_.dead) Fail(FatalError(shared_));
}

bool ActivitySource::ReadHeld(const std::vector<Buffer>& held) {
  held_buffers_are_unreadable_ = reader_.held_buffers_mislead();
  if (held_buffers_are_unreadable_ || clock_.has_wrong_rate()) return false;
  std::vector<BufferReader::Copy> copies;
  copies.reserve(held.size());
  for (const Buffer& buffer : held) {
    copies.push_back(BufferReader::CopyOf(buffer));
  }
  if (!Flush(0)) return false;
  shared_.cuda_is_ready = true;
  SampleClock();
  if (clock_.has_wrong_rate()) return false;
  bool showed_records = false;
  for (size_t i = 0; i < held.size(); ++i) {
    showed_records |= reader_.ReadHeld(held[i], copies[i]);
    out_.Pause();
  }
  held_buffers_are_unreadable_ = !showed_records;
  return showed_records;
}

void ActivitySource::FlushAndAccount(uint64_t stale_before) {
  const Launches launched = shared_.launches.Read();
  const int64_t began_ns = NowNs();
  ledger_.NoteCount(began_ns, launched, decoder_.work_seen());
  launches_at_flush_ = launched.kernels + launched.graphs;
  const bool flushed = Flush(0);
  ReadReturned(/*forced=*/false);
  if (!flushed) return;
  std::vector<Buffer> stale = shared_.buffers.Unread();
  const auto fresh = absl::c_find_if(
      stale, [&](const Buffer& buffer) { return buffer.loan >= stale_before; });
  int64_t complete_until_ns =
      fresh == stale.end() ? began_ns : std::min(began_ns, fresh->lent_ns);
  stale.erase(fresh, stale.end());
  held_buffers_are_unreadable_ = false;
  if (!stale.empty() && !ReadHeld(stale)) {
    complete_until_ns = std::min(complete_until_ns, stale.front().lent_ns);
  }
  ReadReturned(/*forced=*/false);
  Account(complete_until_ns);
}

// For a CUPTI whose held buffers cannot be read. It costs the times of the work
// that is running, so it waits until the GPUs have finished nothing for a whole
// flush interval.
void ActivitySource::ForceFlushIfStalled() {
  const int64_t finished =
      decoder_.work_seen().kernels + decoder_.work_seen().graphs;
  const bool made_progress =
      std::exchange(finished_work_at_flush_, finished) != finished;
  if (made_progress || !held_buffers_are_unreadable_ || taken_over_) return;
  if (Flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)) {
    ReadReturned(/*forced=*/true);
    out_.NoteOpenWorkChanged();
  }
}

void ActivitySource::Account(int64_t complete_until_ns) {
  const int64_t now_ns = NowNs();
  if (taken_over_) open_work_.Clear();
  if (!open_work_.empty()) out_.NoteOpenWorkChanged();
  open_work_.RemoveAbandonedThatEnded(now_ns);
  const int64_t shortfall = ledger_.Shortfall(
      complete_until_ns, decoder_.work_seen(), open_work_.Count());
  const int64_t growth =
      shortfall - std::exchange(launches_without_work_, shortfall);
  out_.losses().launches_without_work += growth;
  if (growth != 0) out_.NoteOpenWorkChanged();
  if (shortfall == 0) unrecorded_.reset();

  const uint64_t activity =
      shared_.buffers.loans() + reader_.records() + out_.losses().gpu_records;
  const Launches launched = shared_.launches.Read();
  const int64_t launches = launched.kernels + launched.graphs;
  // Each launch would have left at least the record of its call.
  const bool silent = activity == activity_at_account_ &&
                      launches_at_flush_ > launches_at_account_;
  activity_at_account_ = activity;
  launches_at_account_ = launches;
  if (growth > 0) {
    const int64_t from_ns =
        unrecorded_ ? unrecorded_->start_ns : complete_until_ns_;
    unrecorded_ = format::Span{from_ns, now_ns - from_ns};
    if (silent && !shared_.subscriber.uses_v2() &&
        detail_ != GpuDetail::kKernels) {
      NoteTakeover();
    }
  }
  complete_until_ns_ = std::max(complete_until_ns_, complete_until_ns);
}

void ActivitySource::Collect(bool flush) {
  if (flush) {
    const int64_t now_ns = NowNs();
    FlushAndAccount(std::exchange(loans_at_flush_, shared_.buffers.loans()));
    if (now_ns - flushed_ns_ >= flush_interval_ns_ / 2) {
      ForceFlushIfStalled();
      flushed_ns_ = now_ns;
    }
  } else if (shared_.flush_is_wanted.exchange(false)) {
    FlushAndAccount(shared_.buffers.loans());
  } else {
    ReadReturned(/*forced=*/false);
  }
  ReportStatus();
  CollectCounters();
  shared_.stream_names.Write(stream_names_written_, out_.record_chunk());
}

void ActivitySource::CollectWithheld() {
  shared_.flush_is_wanted = false;
  FlushAndAccount(shared_.buffers.loans());
  all_names_are_wanted_ = true;
  // The trace has to say that it is complete up to now.
  if (reader_.records() > 0) out_.NoteOpenWorkChanged();
}

void ActivitySource::ListOpenWork(const recorder::ScopeHistory& scopes,
                                  std::vector<format::NamedOpenWork>& out) {
  open_work_.List(scopes, /*provisional=*/!finished_,
                  std::exchange(all_names_are_wanted_, false), out);
  if (unrecorded_) {
    out.push_back({{.span = *unrecorded_, .provisional = !finished_}});
  }
  if (finished_) {
    unrecorded_.reset();
    return open_work_.Clear();
  }
  out.push_back({{.span = {complete_until_ns_}, .provisional = true}});
}

// A plain flush withholds the buffers with work that is still running. Waiting
// for them does what a device synchronisation would, and can neither hang on a
// kernel that never ends nor break a stream capture.
void ActivitySource::WaitForRunningWork() {
  const uint64_t loans = shared_.buffers.loans();
  const int64_t deadline_ns = NowNs() + gpu_wait_ns_;
  while (Flush(0)) {
    ReadReturned(/*forced=*/false);
    const std::vector<Buffer> unread = shared_.buffers.Unread();
    if (unread.empty() || unread.front().loan >= loans || taken_over_ ||
        NowNs() >= deadline_ns) {
      return;
    }
    common::SleepNs(1'000'000);
    out_.Pause();
  }
}

void ActivitySource::Finish() {
  WaitForRunningWork();
  // This much is safe even if stopping never returns.
  CollectWithheld();
  ReportStatus();
  stopping_ = true;
  const auto stop = [&shared = shared_, subscription = subscription_,
                     counters = counters_, taken_over = taken_over_] {
    if (counters != nullptr && !shared.dead) counters->Finish();
    subscription->StopRecords(taken_over);
    if (shared.dead) return;
    shared.discarded_records += shared.subscriber.TakeDroppedRecords();
  };
  const uint64_t loans_before_stop = shared_.buffers.loans();
  const bool stopped = Call(stop);
  ReadReturned(/*forced=*/true);
  // A buffer that a forced flush does not bring back went to another tool.
  std::vector<Buffer> lost = shared_.buffers.Unread();
  // Later ones are those of launches that raced with the end of the window.
  std::erase_if(lost, [loans_before_stop](const Buffer& buffer) {
    return buffer.loan >= loans_before_stop;
  });
  if (stopped && !lost.empty() && lost.front().lent_ns < complete_until_ns_ &&
      !shared_.subscriber.uses_v2()) {
    NoteTakeover();
  }
  if (stopped) Account(NowNs());
  ReportStatus();
  CollectCounters();
  shared_.stream_names.Write(stream_names_written_, out_.record_chunk());
  out_.losses().gpu_buffers += lost.size();
  shared_.buffers.Close();
  if (launches_without_work_ > 0 && !failed_) {
    recorder::NoticeOnce(
        "GPU activity is incomplete: some launches have no record of their "
        "kernels");
  }
  finished_ = all_names_are_wanted_ = true;
  if (reader_.records() > 0 || !open_work_.empty() || unrecorded_) {
    out_.NoteOpenWorkChanged();
  }
}

void ActivitySource::BeginCounters(const Options& options) {
  const char* source = CounterSourceOf(options);
  if (source == nullptr) return;
  auto counters =
      shared_.subscriber.uses_v2()
          ? absl::UnavailableError(
                "an earlier window or another tool has shared CUPTI")
          : Counters::Make(shared_.api, options);
  if (counters.ok()) {
    counters_ = *std::move(counters);
    gave_up_ = !thread_.RunForProgram(
        [subscription = subscription_, served = counters_] {
          subscription->Serve(served);
        },
        cupti_wait_ns_);
    if (gave_up_) Fail(NoAnswerFromCupti());
    return;
  }
  const std::string reason(counters.status().message());
  out_.SetStatus({source, SourceState::kUnavailable, reason});
  recorder::NoticeOnce("tracing goes on without counters: " + reason);
}

void ActivitySource::CollectCounters() {
  if (counters_ == nullptr || shared_.dead) return;
  Call([counters = counters_] { counters->PollIfDue(); });
  counters_->Collect(clock_.map(), out_);
}

void ActivitySource::NoteTakeover() {
  taken_over_ = true;
  open_work_.Clear();
  Fail(
      "another tool, such as torch.profiler, has taken CUPTI over and gets its "
      "records");
}

void ActivitySource::Fail(const std::string& reason) {
  if (std::exchange(failed_, true)) return;
  out_.SetStatus({format::kCuptiSource, SourceState::kFailed, reason});
  recorder::NoticeOnce(absl::StrCat("GPU activity is incomplete: ", reason));
}

void ActivitySource::ReportStatus() {
  if (clock_.has_wrong_rate()) {
    Fail(
        "CUPTI's clock does not count nanoseconds; torch.profiler causes that "
        "for the rest of a process");
  }
  std::vector<std::string> details = shortcomings_;
  if (decoder_.unattributed_nodes() > 0) {
    details.emplace_back(
        "the work of some CUDA graphs is under no scope, because CUPTI before "
        "13.1 update 1 mislabels graph launches after a process's first "
        "window");
  }
  if (reader_.misread_times() > 0) {
    details.emplace_back(
        "CUPTI changed the times of some GPU work after gpuprof had read them "
        "from a withheld buffer");
  }
  const auto report = [this](format::SourceStatus status,
                             format::SourceStatus& reported) {
    if (std::exchange(reported, status) != status) {
      out_.SetStatus(std::move(status));
    }
  };
  if (!failed_) {
    report({format::kCuptiSource, SourceState::kRecording,
            absl::StrJoin(details, "; ")},
           status_);
  }
  if (stopping_) return;  // Which switches unified memory off.
  const format::SourceStatus not_at_this_detail = {format::kUnifiedMemorySource,
                                                   SourceState::kOff, ""};
  report(detail_ == GpuDetail::kKernels ? not_at_this_detail
                                        : shared_.unified_memory.status(),
         unified_memory_status_);
}

}  // namespace gpuprof::cupti
