#include "record/session/session.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/options/recording_options.h"
#include "common/options/options.h"
#include "common/clock/ticks.h"
#include "common/os/injection_variables.h"
#include "record/recorder/comm_events.h"
#include "record/recorder/notice.h"
#include "record/session/control_socket.h"
#include "record/session/control_requests.h"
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
  TellSession([start](Session& session) {
    if (session.schedule().capture() == Capture::kCudaProfiler) {
      session.schedule().Switch(start);
    }
    return session.Follow();
  });
}

}  // namespace

SharedSession& SharedSession::Get() {
  SharedSession* shared = current.load();
  if (shared != nullptr) return *shared;
  auto* made = new SharedSession;
  if (current.compare_exchange_strong(shared, made)) return *made;
  delete made;
  return *shared;
}

bool SharedSession::Exists() { return current != nullptr; }

void SharedSession::AbandonAfterFork() { current = nullptr; }

absl::Status Session::TakeOptions(absl::Span<const gpuprof_option> given) {
  variables_.Renew();
  Options options;
  bad_option_ = common::ReadOptions(given, options);
  recorder::SetUpNotices(options.quiet);
  // A trace is worth having without it.
  if (options.control) ToC(Listen(AnswerRequest));
  if (!bad_option_.ok()) return bad_option_;
  options_ = std::move(options);
  if (in_run()) return absl::OkStatus();  // The command has said the rest.
  for (const std::string& variable : common::UnknownVariables()) {
    recorder::NoticeOnce(
        absl::StrCat(variable, " is not an option, and is ignored"));
  }
  if (!options_.trace.empty() &&
      (common::ParseTraced(options_.trace).value() &
       (common::kOpenMp | common::kOpenAcc | common::kOpenCl)) != 0) {
    recorder::NoticeOnce(
        "OpenMP, OpenACC and OpenCL are recorded only under gpuprof run");
  }
  return absl::OkStatus();
}

absl::Status Session::Start(absl::Span<const gpuprof_option> given) {
  if (in_run()) {
    absl::Status status = JoinRun();
    if (schedule_.capture() == Capture::kApi) schedule_.Switch(true);
    return status.ok() ? Follow() : status;
  }
  // A destructor that runs after ours may record too.
  exiting_ = false;
  if (controller_.IsRecording() ||
      (begun_ && (schedule_.has_times() || schedule_.has_trigger()))) {
    return absl::FailedPreconditionError(
        "start() was called while already recording");
  }
  absl::Status status = TakeOptions(given);
  return status.ok() ? Begin(NowNs()) : status;
}

absl::Status Session::WarmUp(absl::Span<const gpuprof_option> given) {
  if (in_run() || begun_ || controller_.IsRecording()) return absl::OkStatus();
  Options options;
  absl::Status status = common::ReadOptions(given, options);
  if (status.ok() && options.gpu && common::Traces(options, common::kCuda)) {
    cupti::WarmUp(options);
  }
  return status;
}

absl::Status Session::Stop() {
  if (!in_run()) return StopNow();
  if (schedule_.capture() != Capture::kApi) return controller_.Flush();
  schedule_.Switch(false);
  return Follow();
}

absl::Status Session::StartNow() {
  if (exiting_) return absl::UnavailableError("the process is exiting");
  JoinRun().IgnoreError();
  if (!bad_option_.ok()) return bad_option_;
  schedule_.SetAside();
  begun_ = true;
  return Follow();
}

absl::Status Session::StopNow() {
  begun_ = false;
  joined_ = true;
  return Follow();
}

absl::Status Session::JoinRun() {
  if (!in_run() || std::exchange(joined_, true)) return bad_option_;
  waits_for_cuda_ = common::NamesGpuprof(common::kCudaVariable);
  absl::Status status = TakeOptions({});
  if (!status.ok()) {
    StopTrigger();
    return status;
  }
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
  return status.ok()
             ? status
             : absl::UnavailableError(absl::StrCat(
                   "cannot wait for cudaProfilerStart: ", status.message()));
}

absl::Status Session::Begin(int64_t start_ns) {
  Capture capture = Capture::Parse(options_.capture).value();
  if (capture.kind == Capture::kApi && !in_run()) capture = {};
  schedule_ = Schedule(options_, capture.kind, start_ns);
  absl::Status status = WatchCudaProfilerCalls();
  begun_ = status.ok();
  if (begun_ && (in_run() || schedule_.has_times())) StartSupervisor(in_run());
  if (begun_ && (schedule_.counts_steps() || !capture.range.empty())) {
    SetTrigger(capture.range, schedule_.counts_steps());
  }
  status.Update(Follow());
  return status;
}

absl::Status Session::OpenWindow() {
  std::vector<recorder::SourceStarter> sources(
      std::begin(sources::kBesidesCupti), std::end(sources::kBesidesCupti));
  if (!waits_for_cuda_) sources.push_back(cupti::StartSource);
  sources.push_back(sources::StartTelemetry);
  absl::Status status =
      controller_.Start(options_, schedule_.next_step(), sources);
  cupti::EndWarmUp();  // If the window has not taken it over.
  return status;
}

absl::Status Session::Follow() {
  const int64_t now_ns = NowNs();
  absl::Status status;
  recorder::FlushPolls();
  if (!begun_ || paused_ || exiting_ || !schedule_.WantsRecording(now_ns)) {
    status = controller_.Stop();
    // Sampling records every process, such as each command of a shell script.
    if ((paused_ || exiting_) && in_run() && common::WatchesThreads(options_)) {
      controller_.DiscardIfEmpty();
    }
    if (!begun_ || exiting_) cupti::EndWarmUp();
  } else if (!controller_.IsRecording()) {
    begun_ = false;  // Also if it throws.
    status = OpenWindow();
    begun_ = status.ok();
  }
  // Only now: until the window is open, the trigger holds other threads back.
  const bool goes_on = begun_ && !exiting_ && !schedule_.IsOver(now_ns);
  if (!goes_on ||
      (!schedule_.counts_steps() && schedule_.capture() != Capture::kRange)) {
    StopTrigger();
  }
  WakeSupervisorAt(goes_on ? schedule_.NextChange(now_ns) : Schedule::kNever);
  return status;
}

absl::Status Session::Exit() {
  exiting_ = true;
  joined_ = true;
  return Follow();
}

absl::StatusOr<std::string> SaveSnapshot(absl::string_view output,
                                         const std::string& reason) {
  std::atomic<int>& being_saved = SharedSession::Get().snapshots_being_saved;
  ++being_saved;
  const absl::Cleanup saved = [&being_saved] { --being_saved; };
  const auto capture = WithSession([&](Session& session) {
    return session.controller().BeginSnapshot(output, reason);
  });
  if (!capture.ok()) return capture.status();
  int number = 1;
  const auto file =
      recorder::SaveSnapshot(capture->contents, capture->name, number);
  if (!file.ok()) return file.status();
  WithSession(
      [&](Session& session) { session.controller().EndSnapshot(file->path); });
  return file->path;
}

absl::Status SaveRingOfRun() {
  const bool due = WithSession([](Session& session) {
    return session.in_run() && session.controller().HasRing();
  });
  return due ? SaveSnapshot("", "the program ended").status()
             : absl::OkStatus();
}

}  // namespace gpuprof::session
