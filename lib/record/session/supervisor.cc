// The supervisor thread, which starts and stops recording at scheduled times,
// and saves the trace before a signal, _exit or exec ends the process. Saving
// is not async-signal-safe, so the thread that is about to end the process only
// wakes the supervisor and waits for it, with a timeout.
#include "record/session/supervisor.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <utility>

#include "common/clock/ticks.h"
#include "common/identity/ending.h"
#include "record/preload/hooks.h"
#include "record/preload/signal_origin.h"
#include "record/recorder/doorbell.h"
#include "record/recorder/internal_thread.h"
#include "record/session/session.h"

// These are null without libgpuprof_preload.so and libgpuprof_mpi.so.
#pragma weak gpuprof_preload_intercepts
#pragma weak gpuprof_preload_watch

namespace gpuprof::session {
namespace {

using common::NowNs;

// How often to check whether the program still has threads.
constexpr int64_t kPollIntervalNs = 500'000'000;

constinit recorder::Doorbell doorbell;
constinit std::atomic<bool> is_running = false;
// Whether gpuprof_preload_watch has been called in this process.
constinit bool is_watching = false;
constinit std::atomic<int64_t> wake_ns = Schedule::kNever;
// The number of threads that are about to end the process. Recording is paused
// while it is positive, and resumes if, for example, an exec fails.
constinit std::atomic<int> pause_count = 0;

// Sequence numbers that let AdjustPauseCount wait for the supervisor.
constinit std::atomic<uint32_t> requests_made = 0;
constinit std::atomic<uint32_t> requests_served = 0;

// Stops recording if a thread is about to end the process, and otherwise opens
// or closes the recording as the schedule says.
absl::Status HandleWakeUp() {
  UseEnvironmentCopy();
  const bool paused = pause_count > 0;
  bool keeps_ring = false;
  absl::Status status = WithSession([&](Session& session) {
    session.set_paused(paused);
    keeps_ring = session.controller().HasRing() && !session.in_run();
    return session.UpdateRecording();
  });
  if (!paused) return status;
  status.Update(SaveRingIfInRun());
  // What was not saved is left for the gpuprof command to recover. If an exec
  // fails, the process goes on using the journal.
  const std::optional<format::Ending> ending = common::CurrentEnding();
  const bool may_resume = ending && ending->kind == format::Ending::Kind::kExec;
  if (status.ok() && !keeps_ring && !may_resume) RemoveJournal();
  return status;
}

void Supervise() {
  while (!recorder::OnlyInternalThreadsRemain()) {
    const uint32_t rings = doorbell.rings();
    const uint32_t request = requests_made;
    if (request != requests_served || NowNs() >= wake_ns) {
      wake_ns = Schedule::kNever;
      RunApiCall(HandleWakeUp);
      requests_served = request;
    }
    doorbell.Wait(rings,
                  std::clamp<int64_t>(wake_ns - NowNs(), 0, kPollIntervalNs),
                  /*is_idle=*/false);
  }
  is_running = false;
}

// Adds `change` to pause_count, and waits until the supervisor has stopped or
// resumed recording. Async-signal-safe. The wait has a timeout, because the
// calling thread may hold a lock that the supervisor needs to save the trace.
void AdjustPauseCount(int change, int wait_ms) {
  pause_count += change;
  const uint32_t request = ++requests_made;
  doorbell.Ring();
  const int64_t deadline_ns = NowNs() + int64_t{wait_ms} * 1'000'000;
  while (is_running && requests_served < request && NowNs() < deadline_ns) {
    common::SleepNs(200'000);
  }
}

void SaveBeforeEnding(int wait_ms, GpuprofEnding ending, int code,
                      int from_outside) {
  using Kind = format::Ending::Kind;
  common::SetEnding(ending == kEndsBySignal ? Kind::kSignal
                    : ending == kEndsByExit ? Kind::kExit
                                            : Kind::kExec,
                    code, from_outside != 0);
  AdjustPauseCount(1, wait_ms);
}

void ResumeAfterFailedEnding(int wait_ms) {
  common::CancelEnding();
  AdjustPauseCount(-1, wait_ms);
}

// The handler that SaveOnSignals installs.
void SaveAndDie(int number, siginfo_t* info, void* /*context*/) {
  constexpr int kWaitMs = 1500;
  // SA_RESETHAND has restored the default action, unless a handler that the
  // program installed later has called this one, perhaps without `info`. In
  // that chained case, SIGTERM is left to the program's handler. The other
  // signals are treated as fatal, because such a handler forwards them only for
  // a real crash.
  struct sigaction action = {};
  sigaction(number, nullptr, &action);
  const bool is_chained = action.sa_handler != SIG_DFL;
  if (is_chained && number == SIGTERM) return;
  SaveBeforeEnding(kWaitMs, kEndsBySignal, number,
                   !is_chained && IsFromOutside(number, info) ? 1 : 0);
  if (is_chained) signal(number, SIG_DFL);
  // The signal ends the process when this handler returns. A fault recurs by
  // itself, so that the core file shows its address.
  if (is_chained || !IsFault(number, info)) raise(number);
}

}  // namespace

void DetectInterception() {
  endings_are_intercepted = gpuprof_preload_intercepts != nullptr &&
                            gpuprof_preload_intercepts() != 0;
}

void StartSupervisor(bool watch_exit) {
  if (!is_running.exchange(true)) {
    absl::Cleanup undo = [] { is_running = false; };
    const recorder::InternalThread thread("watch", Supervise);
    std::move(undo).Cancel();
  }
  if (watch_exit && gpuprof_preload_watch != nullptr &&
      !std::exchange(is_watching, true)) {
    gpuprof_preload_watch(SaveBeforeEnding, ResumeAfterFailedEnding);
  }
}

void SaveOnSignals(std::initializer_list<int> numbers) {
  // PID 1 ignores signals whose action is the default.
  if (is_watching || getpid() == 1) return;
  for (const int number : numbers) {
    struct sigaction action = {};
    if (sigaction(number, nullptr, &action) != 0 ||
        (action.sa_handler != SIG_DFL && action.sa_sigaction != SaveAndDie)) {
      continue;
    }
    StartSupervisor(/*watch_exit=*/false);
    action.sa_sigaction = SaveAndDie;
    action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND | SA_ONSTACK);
    sigaction(number, &action, nullptr);
  }
}

void WakeSupervisorAt(int64_t time_ns) {
  if (time_ns < wake_ns.exchange(time_ns)) doorbell.Ring();
}

void ResetSupervisorAfterFork() {
  is_running = false;
  wake_ns = Schedule::kNever;
  pause_count = 0;
  is_watching = false;
  common::ResetEndingAfterFork();
  requests_served = requests_made.load();
}

}  // namespace gpuprof::session
