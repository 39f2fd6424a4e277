// Decides when this process records. The program's start() and stop(), `gpuprof
// run`, `gpuprof ctl` and the schedule (the options `delay`, `duration`,
// `steps` and `capture`) each change the Session's state. UpdateRecording then
// opens or closes a "window", a period of recording, to match.
#include "record/session/session.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/clock/ticks.h"
#include "common/identity/run_metadata.h"
#include "common/options/options.h"
#include "common/options/recording_options.h"
#include "common/os/injection_variables.h"
#include "record/journal/journal.h"
#include "record/recorder/comm_events.h"
#include "record/recorder/domains.h"
#include "record/recorder/notice.h"
#include "record/session/control_requests.h"
#include "record/session/control_socket.h"
#include "record/session/snapshot_requests.h"
#include "record/session/supervisor.h"
#include "record/session/trigger.h"
#include "record/sources/cupti/cupti_source.h"
#include "record/sources/sources.h"

namespace gpuprof::session {
namespace {

using common::Capture;
using common::NowNs;

constinit std::atomic<SharedSession*> current = nullptr;

void OnCudaProfilerCall(bool start) {
  NotifySession([start](Session& session) {
    if (session.schedule().capture() == Capture::kCudaProfiler) {
      session.schedule().Switch(start);
    }
    return session.UpdateRecording();
  });
}

}  // namespace

SharedSession& SharedSession::Get() {
  SharedSession* shared = current.load();
  if (shared != nullptr) return *shared;
  auto* created = new SharedSession;
  if (current.compare_exchange_strong(shared, created)) return *created;
  delete created;
  return *shared;
}

bool SharedSession::Exists() { return current != nullptr; }

void SharedSession::AbandonAfterFork() { current = nullptr; }

absl::Status Session::LoadOptions(absl::Span<const gpuprof_option> pairs) {
  variables_.Refresh();
  Options options;
  options_status_ = common::ReadOptions(pairs, options);
  recorder::SetUpNotices(options.quiet);
  // A failure to listen is only printed, since recording works without it.
  if (options.control) ToApiStatus(Listen(HandleControlRequest));
  if (!options_status_.ok()) return options_status_;
  const auto earlier = common::ParseMetadata(options_.metadata).value();
  for (const auto& [key, value] : earlier) {
    ToApiStatus(
        common::SetMetadata(format::Metadata::Kind::kUser, key, std::nullopt));
  }
  options_ = std::move(options);
  ApplyDomainRules();
  const auto metadata = common::ParseMetadata(options_.metadata).value();
  for (const auto& [key, value] : metadata) {
    ToApiStatus(common::SetMetadata(format::Metadata::Kind::kUser, key, value));
  }
  // `gpuprof run` has already printed the warnings below.
  if (in_run()) return absl::OkStatus();
  for (const std::string& variable : common::UnknownVariables()) {
    recorder::NoticeOnce(
        absl::StrCat(variable, " is not an option, and is ignored"));
  }
  if (!options_.trace.empty() &&
      (common::ParseTraced(options_.trace).value() &
       (common::kOpenMp | common::kOpenAcc | common::kOpenCl | common::kKokkos |
        common::kItt)) != 0) {
    recorder::NoticeOnce(
        "OpenMP, OpenACC, OpenCL, Kokkos and ITT are recorded only under "
        "gpuprof run");
  }
  return absl::OkStatus();
}

bool Session::IsStarted() {
  return controller_.IsRecording() ||
         (started_ && (schedule_.has_times() || schedule_.has_trigger()));
}

absl::Status Session::Start(absl::Span<const gpuprof_option> pairs) {
  if (in_run()) {
    absl::Status status = JoinRun();
    if (schedule_.capture() == Capture::kApi) schedule_.Switch(true);
    return status.ok() ? UpdateRecording() : status;
  }
  if (is_for_whole_process_) return absl::OkStatus();
  // Allow recording in a static destructor that runs after gpuprof's exit hook.
  exiting_ = false;
  if (IsStarted()) {
    return absl::FailedPreconditionError(
        "start() was called while already recording");
  }
  absl::Status status = LoadOptions(pairs);
  return status.ok() ? Begin(NowNs()) : status;
}

absl::Status Session::StartForWholeProcess() {
  absl::Status status = Start({});
  is_for_whole_process_ = status.ok();
  return status;
}

absl::StatusOr<gpuprof_session> Session::BeginShared(
    absl::Span<const gpuprof_option> pairs) {
  // Not a member, so that a forked child accepts none of its parent's handles.
  static constinit gpuprof_session last_handle = 0;
  const bool starts = in_run() ? shared_sessions_ == 0 &&
                                     (schedule_.capture() != Capture::kApi ||
                                      !schedule_.is_in_region())
                               : !IsStarted();
  if (starts) {
    if (absl::Status status = Start(pairs); !status.ok()) return status;
  } else if (Options own; !in_run() && common::ReadOptions(pairs, own).ok() &&
                          !own.output.empty() &&
                          own.output != options_.output) {
    recorder::NoticeOnce(
        absl::StrCat("a session has joined the recording in progress, and does "
                     "not write to ",
                     own.output));
  }
  if (starts || shared_sessions_ == 0) {
    shared_sessions_ = 0;
    shared_handle_ = ++last_handle;
    shared_sessions_started_ = starts;
  }
  ++shared_sessions_;
  return shared_handle_;
}

absl::Status Session::EndShared(gpuprof_session handle) {
  if (handle != shared_handle_ || shared_sessions_ == 0) {
    return absl::OkStatus();
  }
  // Each session's events are written when it ends.
  return --shared_sessions_ == 0 && shared_sessions_started_
             ? Stop()
             : controller_.Flush();
}

void Session::ApplyDomainRules() const {
  recorder::SetDomainLevels(
      absl::StrCat(options_.domains, added_domain_rules_));
}

absl::Status Session::AddDomainRules(absl::string_view rules) {
  if (absl::Status status = common::CheckOption("domains", rules);
      !status.ok()) {
    return status;
  }
  constexpr size_t kMaxBytes = 32 << 10;
  if (added_domain_rules_.size() + rules.size() > kMaxBytes) {
    return absl::ResourceExhaustedError(
        "the rules for domains are over 32 KiB");
  }
  absl::StrAppend(&added_domain_rules_, ",", rules);
  ApplyDomainRules();
  return absl::OkStatus();
}

absl::Status Session::WarmUp(absl::Span<const gpuprof_option> pairs) {
  if (in_run() || started_ || controller_.IsRecording()) {
    return absl::OkStatus();
  }
  Options options;
  absl::Status status = common::ReadOptions(pairs, options);
  if (status.ok() && options.gpu && common::IsTraced(options, common::kCuda)) {
    cupti::WarmUp(options);
  }
  return status;
}

absl::Status Session::Stop() {
  if (is_for_whole_process_ ||
      (in_run() && schedule_.capture() != Capture::kApi)) {
    return controller_.Flush();
  }
  is_in_stop_ = true;
  const absl::Cleanup done = [this] { is_in_stop_ = false; };
  shared_sessions_ = 0;
  if (!in_run()) return StopNow();
  schedule_.Switch(false);
  return UpdateRecording();
}

absl::Status Session::StartNow() {
  if (exiting_) return absl::UnavailableError("the process is exiting");
  JoinRun().IgnoreError();
  if (!options_status_.ok()) return options_status_;
  schedule_.RecordAlways();
  started_ = true;
  return UpdateRecording();
}

// Sets has_joined_, so that a later first event does not start recording again.
absl::Status Session::StopNow() {
  started_ = false;
  has_joined_ = true;
  return UpdateRecording();
}

absl::Status Session::JoinRun() {
  if (!in_run() || std::exchange(has_joined_, true)) return options_status_;
  waits_for_cuda_ = common::PointsToGpuprof(common::kCudaVariable);
  absl::Status status = LoadOptions({});
  if (!status.ok()) {
    StopTrigger();
    return status;
  }
  // The delay counts from the start of the run, converted to the monotonic
  // clock.
  return Begin(NowNs() - (NowNs(CLOCK_REALTIME) - run_.start_unix_ns));
}

absl::Status Session::OnCudaInitialising() {
  absl::Status status = JoinRun();
  if (!std::exchange(waits_for_cuda_, false)) return status;
  controller_.AddSource(cupti::StartSource);
  return status.ok() ? WatchCudaProfilerCalls() : status;
}

absl::Status Session::WatchCudaProfilerCalls() {
  if (waits_for_cuda_ || schedule_.capture() != Capture::kCudaProfiler) {
    return absl::OkStatus();
  }
  const absl::Status status =
      cupti::WatchProfilerCalls(options_, OnCudaProfilerCall);
  if (status.ok()) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("cannot wait for cudaProfilerStart: ", status.message()));
}

absl::Status Session::Begin(int64_t start_ns) {
  Capture capture = Capture::Parse(options_.capture).value();
  // Outside `gpuprof run`, start() and stop() control recording anyway.
  if (capture.kind == Capture::kApi && !in_run()) capture = {};
  schedule_ = Schedule(options_, capture.kind, start_ns);
  absl::Status status = WatchCudaProfilerCalls();
  started_ = status.ok();
  // The supervisor is needed for scheduled times, and to save the trace before
  // a signal, _exit or exec.
  const bool watch_exit = in_run() || endings_are_intercepted;
  if (started_ && (watch_exit || schedule_.has_times())) {
    StartSupervisor(watch_exit);
  }
  if (started_ && (schedule_.counts_steps() || !capture.range.empty())) {
    SetTrigger(capture.range, schedule_.counts_steps());
  }
  status.Update(UpdateRecording());
  return status;
}

absl::Status Session::OpenWindow() {
  std::vector<recorder::SourceStarter> sources(std::begin(sources::kAllSources),
                                               std::end(sources::kAllSources));
  if (waits_for_cuda_) std::erase(sources, &cupti::StartSource);
  absl::Status status =
      controller_.Start(options_, schedule_.next_step(), sources);
  // Ends what WarmUp started, unless the new window now uses that subscription.
  cupti::EndWarmUp();
  if (status.ok() && !controller_.SnapshotRequestPath().empty()) {
    WatchForSnapshotRequests();
  }
  return status;
}

absl::Status Session::UpdateRecording() {
  const int64_t now_ns = NowNs();
  absl::Status status;
  // Unsuccessful calls such as MPI_Test are only summed until the thread's next
  // event. Record this thread's sums while the window is still open.
  recorder::FlushPolls();
  if (!started_ || paused_ || exiting_ || !schedule_.WantsRecording(now_ns)) {
    status = controller_.Stop(/*by_program=*/is_in_stop_ || exiting_);
    // With CPU sampling or the tracing of libc calls, every process gets a
    // trace, even each command of a shell script. Delete those that are empty.
    if ((paused_ || exiting_) && in_run() &&
        common::SamplesCpuOrTracesOs(options_)) {
      controller_.DiscardIfEmpty();
    }
    if (!started_ || exiting_) cupti::EndWarmUp();
  } else if (!controller_.IsRecording()) {
    started_ = false;  // Stays false if OpenWindow throws.
    status = OpenWindow();
    started_ = status.ok();
  }
  // Remove the trigger only after the window has opened. Until then, the
  // trigger makes the events of other threads wait for the session's mutex, so
  // none is lost.
  const bool is_active = started_ && !exiting_ && !schedule_.IsOver(now_ns);
  if (!is_active ||
      (!schedule_.counts_steps() && schedule_.capture() != Capture::kRange)) {
    StopTrigger();
  }
  WakeSupervisorAt(is_active ? schedule_.NextChange(now_ns) : Schedule::kNever);
  return status;
}

absl::Status Session::Exit() {
  exiting_ = true;
  has_joined_ = true;
  absl::Status status = UpdateRecording();
  controller_.PrintCallTree();
  return status;
}

absl::StatusOr<std::string> SaveSnapshot(absl::string_view output,
                                         const std::string& reason,
                                         int64_t unix_ns) {
  std::atomic<int>& being_saved = SharedSession::Get().snapshots_being_saved;
  ++being_saved;
  const absl::Cleanup saved = [&being_saved] { --being_saved; };
  const auto capture = WithSession([&](Session& session) {
    return session.controller().BeginSnapshot(output, reason, unix_ns);
  });
  if (!capture.ok()) return capture.status();
  int number = 1;
  const auto file =
      recorder::SaveSnapshot(capture->chunks, capture->name, number);
  if (!file.ok()) return file.status();
  WithSession(
      [&](Session& session) { session.controller().EndSnapshot(file->path); });
  return file->path;
}

absl::Status SaveRingIfInRun() {
  const bool due = WithSession([](Session& session) {
    return session.in_run() && session.controller().HasRing();
  });
  return due ? SaveSnapshot("", "the program ended").status()
             : absl::OkStatus();
}

void RemoveJournal() {
  if (recorder::Journal* journal = recorder::Journal::Current()) {
    journal->Remove();
  }
}

}  // namespace gpuprof::session
