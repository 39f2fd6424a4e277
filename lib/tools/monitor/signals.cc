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

sigset_t EndingSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    // As nohup has left it.
    struct sigaction action = {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, number);
  }
  return signals;
}

// The loop takes a signal only between samples, and a driver may hang.
[[noreturn]] void ExitIfASignalIsNotTaken() {
  constexpr int kMaxSeconds = 5;
  const sigset_t ending = EndingSignals();
  for (int seconds = 0; seconds <= kMaxSeconds;) {
    sleep(1);
    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, &ending);
    seconds = sigisemptyset(&pending) != 0 ? 0 : seconds + 1;
  }
  constexpr absl::string_view kWhy =
      "gpuprof: the monitor is held up, perhaps by the driver, and ends at "
      "once\n";
  std::ignore = write(STDERR_FILENO, kWhy.data(), kWhy.size());
  _exit(1);
}

}  // namespace

void BlockEndingSignals() {
  const sigset_t signals = EndingSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(ExitIfASignalIsNotTaken).detach();
}

bool SleepUntil(int64_t time_ns) {
  const sigset_t signals = EndingSignals();
  do {
    const timespec rest = absl::ToTimespec(
        absl::Nanoseconds(std::max<int64_t>(time_ns - common::NowNs(), 0)));
    if (sigtimedwait(&signals, nullptr, &rest) > 0) return false;
  } while (common::NowNs() < time_ns);
  return true;
}

}  // namespace gpuprof::monitor
