#include "record/session/supervisor.h"

#include <algorithm>
#include <atomic>
#include <csignal>

#include "common/clock/ticks.h"
#include "common/identity/process_info.h"
#include "record/preload/hooks.h"
#include "record/recorder/doorbell.h"
#include "record/recorder/internal_thread.h"
#include "record/session/session.h"

// The function is null unless libgpuprof_preload.so is preloaded.
#pragma weak gpuprof_preload_watch

namespace gpuprof::session {
namespace {

using common::NowNs;

// How often to check whether the program still has threads.
constexpr int64_t kPollIntervalNs = 500'000'000;

constinit recorder::Doorbell doorbell;
constinit std::atomic<bool> is_running = false;
constinit std::atomic<int64_t> wake_ns = Schedule::kNever;
// The number of threads that are about to end the process. Recording is paused
// while it is positive, and resumes if, for example, an exec fails.
constinit std::atomic<int> pause_count = 0;

// Sequence numbers that let AdjustPauseCount wait for the supervisor.
constinit std::atomic<uint32_t> requests_made = 0;
constinit std::atomic<uint32_t> requests_served = 0;

// Stops recording if a thread is about to end the process, and otherwise opens
// or closes the recording as the schedule says. SetCutShort marks the trace as
// ended by something other than exit().
absl::Status HandleWakeUp() {
  UseEnvironmentCopy();
  const bool paused = pause_count > 0;
  common::SetCutShort(paused);
  absl::Status status = WithSession([paused](Session& session) {
    session.set_paused(paused);
    return session.UpdateRecording();
  });
  if (paused) status.Update(SaveRingIfInRun());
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

}  // namespace

void StartSupervisor(bool watch_exit) {
  if (is_running.exchange(true)) return;
  absl::Cleanup undo = [] { is_running = false; };
  const recorder::InternalThread thread("watch", Supervise);
  std::move(undo).Cancel();
  if (watch_exit && gpuprof_preload_watch != nullptr) {
    gpuprof_preload_watch([](int wait_ms) { AdjustPauseCount(1, wait_ms); },
                          [](int wait_ms) { AdjustPauseCount(-1, wait_ms); });
  }
}

void SaveOnSigterm() {
  struct sigaction action = {};
  if (sigaction(SIGTERM, nullptr, &action) != 0) return;
  static constexpr auto kHandler = +[](int number) {
    constexpr int kWaitMs = 1500;
    AdjustPauseCount(1, kWaitMs);
    // SA_RESETHAND has restored the default action, so the signal ends the
    // process when this handler returns.
    raise(number);
  };
  if (action.sa_handler != SIG_DFL && action.sa_handler != kHandler) return;
  StartSupervisor(/*watch_exit=*/false);
  action.sa_handler = kHandler;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_ONSTACK);
  sigaction(SIGTERM, &action, nullptr);
}

void WakeSupervisorAt(int64_t time_ns) {
  if (time_ns < wake_ns.exchange(time_ns)) doorbell.Ring();
}

void ResetSupervisorAfterFork() {
  is_running = false;
  wake_ns = Schedule::kNever;
  pause_count = 0;
  requests_served = requests_made.load();
}

}  // namespace gpuprof::session
