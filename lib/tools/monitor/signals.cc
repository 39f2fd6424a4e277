// Handles the signals that make `gpuprof monitor` exit. They stay blocked, and
// the main loop accepts them with sigtimedwait while it sleeps. A watchdog
// thread ends the process if the main loop hangs while a signal is pending.
#include "tools/monitor/signals.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>
#include <tuple>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/clock/ticks.h"

namespace gpuprof::monitor {
namespace {

sigset_t ExitSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signo : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    // Skip a signal that the parent set to be ignored, as nohup does.
    struct sigaction action = {};
    sigaction(signo, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, signo);
  }
  return signals;
}

// The main loop accepts signals only between samples. If it hangs in the
// driver, this thread ends the process once a signal has been pending for too
// long.
[[noreturn]] void RunWatchdog() {
  constexpr int kMaxSeconds = 5;
  const sigset_t signals = ExitSignals();
  for (int seconds = 0; seconds <= kMaxSeconds;) {
    sleep(1);
    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, &signals);
    seconds = sigisemptyset(&pending) != 0 ? 0 : seconds + 1;
  }
  constexpr absl::string_view kMessage =
      "gpuprof: the monitor is stuck, perhaps in the driver; exiting now\n";
  std::ignore = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(1);
}

}  // namespace

void BlockExitSignals() {
  const sigset_t signals = ExitSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(RunWatchdog).detach();
}

bool SleepUntil(int64_t time_ns) {
  const sigset_t signals = ExitSignals();
  do {
    const timespec timeout = absl::ToTimespec(
        absl::Nanoseconds(std::max<int64_t>(time_ns - common::NowNs(), 0)));
    if (sigtimedwait(&signals, nullptr, &timeout) > 0) return false;
  } while (common::NowNs() < time_ns);
  return true;
}

}  // namespace gpuprof::monitor
