#include "record/session/supervisor.h"

#include <algorithm>
#include <atomic>
#include <csignal>

#include "common/identity/process_info.h"
#include "common/clock/ticks.h"
#include "record/preload/hooks.h"
#include "record/recorder/doorbell.h"
#include "record/recorder/own_thread.h"
#include "record/session/session.h"

// Null unless libgpuprof_preload.so is there.
#pragma weak gpuprof_preload_watch

namespace gpuprof::session {
namespace {

using common::NowNs;

constexpr int64_t kLookAroundNs = 500'000'000;

constinit recorder::Doorbell doorbell;
constinit std::atomic<bool> running = false;
constinit std::atomic<int64_t> wake_ns = Schedule::kNever;
// How many threads are about to end the process.
constinit std::atomic<int> pauses = 0;
constinit std::atomic<uint32_t> asked = 0;
constinit std::atomic<uint32_t> served = 0;

absl::Status Serve() {
  UseCopyOfVariables();
  const bool paused = pauses > 0;
  common::SetCutShort(paused);
  absl::Status status = WithSession([paused](Session& session) {
    session.set_paused(paused);
    return session.Follow();
  });
  if (paused) status.Update(SaveRingOfRun());
  return status;
}

void Supervise() {
  while (!recorder::OnlyOwnThreadsRemain()) {
    const uint32_t rings = doorbell.rings();
    const uint32_t request = asked;
    if (request != served || NowNs() >= wake_ns) {
      wake_ns = Schedule::kNever;
      ForProgram(Serve);
      served = request;
    }
    doorbell.Wait(rings,
                  std::clamp<int64_t>(wake_ns - NowNs(), 0, kLookAroundNs),
                  /*dozing=*/false);
  }
  running = false;
}

// A signal handler may call it. The wait is bounded, because this very thread
// may hold a lock that saving needs.
void ChangePauses(int change, int wait_ms) {
  pauses += change;
  const uint32_t request = ++asked;
  doorbell.Ring();
  const int64_t deadline_ns = NowNs() + int64_t{wait_ms} * 1'000'000;
  while (running && served < request && NowNs() < deadline_ns) {
    common::SleepNs(200'000);
  }
}

}  // namespace

void StartSupervisor(bool watch_for_the_end) {
  if (running.exchange(true)) return;
  absl::Cleanup undo = [] { running = false; };
  const recorder::OwnThread thread("watch", Supervise);
  std::move(undo).Cancel();
  if (watch_for_the_end && gpuprof_preload_watch != nullptr) {
    gpuprof_preload_watch([](int wait_ms) { ChangePauses(1, wait_ms); },
                          [](int wait_ms) { ChangePauses(-1, wait_ms); });
  }
}

void SaveOnSigterm() {
  struct sigaction action = {};
  if (sigaction(SIGTERM, nullptr, &action) != 0) return;
  static constexpr auto kHandler = +[](int number) {
    constexpr int kWaitMs = 1500;
    ChangePauses(1, kWaitMs);
    raise(number);  // It strikes on return, with the default action.
  };
  if (action.sa_handler != SIG_DFL && action.sa_handler != kHandler) return;
  StartSupervisor(/*watch_for_the_end=*/false);
  action.sa_handler = kHandler;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_ONSTACK);
  sigaction(SIGTERM, &action, nullptr);
}

void WakeSupervisorAt(int64_t time_ns) {
  if (time_ns < wake_ns.exchange(time_ns)) doorbell.Ring();
}

void ForgetSupervisorAfterFork() {
  running = false;
  wake_ns = Schedule::kNever;
  pauses = 0;
  served = asked.load();
}

}  // namespace gpuprof::session
