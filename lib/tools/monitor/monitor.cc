#include "tools/monitor/monitor.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iostream>
#include <sstream>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/clock/ticks.h"
#include "tools/monitor/actions.h"
#include "tools/monitor/signals.h"
#include "output/text/escape.h"

namespace gpuprof::monitor {
namespace {

// Just enough for the first rates.
constexpr int64_t kFirstWaitNs = 200'000'000;
constexpr size_t kMaxLogLines = 100;

// A recording's events count as new when they are read, so that must be often.
bool FollowUntil(int64_t time_ns, Recordings& recordings) {
  constexpr int64_t kLongestGapNs = 2'000'000'000;
  while (time_ns - common::NowNs() > kLongestGapNs) {
    if (!SleepUntil(common::NowNs() + kLongestGapNs / 2)) return false;
    recordings.Refresh();
  }
  return SleepUntil(time_ns);
}

class Display {
 public:
  explicit Display(Request::Output output) : output_(output) {}

  void Log(const std::string& line) {
    if (output_ != Request::kScreen || isatty(STDERR_FILENO) == 0) {
      std::cerr << absl::StrCat("gpuprof: ", output::Printable(line), "\n");
    }
    if (log_.size() == kMaxLogLines) log_.erase(log_.begin());
    log_.push_back(line);
  }

  // Returns false once nobody reads it.
  bool Show(const Moment& moment) {
    if (output_ == Request::kLines) std::cout << Lines(moment);
    if (output_ == Request::kJson) std::cout << JsonLines(moment);
    if (output_ == Request::kScreen) {
      winsize size = {};
      ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
      std::cout << Screen(moment, log_, size.ws_col < 10 ? 80 : size.ws_col,
                          size.ws_row == 0 ? 24 : size.ws_row);
    }
    if (std::cout.flush()) return true;
    // A reader that has left, as head does, is no failure.
    if (errno == EPIPE) {
      static auto* const kNowhere = new std::stringbuf;
      std::cout.rdbuf(kNowhere);
    }
    return false;
  }

 private:
  Request::Output output_;
  std::vector<std::string> log_;
};

void WarnOfBlindRules(const Request& request, const Machine& machine,
                      Display& display) {
  for (const AlertRule& rule : request.alerts) {
    if (absl::c_none_of(machine.all(), [&](const Watched& watched) {
          return watched.now()[rule.metric].has_value();
        })) {
      display.Log(absl::StrCat("warning: nothing here gives ",
                               format::InfoOf(rule.metric).key, " now, so \"",
                               rule.text, "\" may never hold"));
    }
  }
}

void WarnOfAbsentPrograms(const Request& request, const Recordings& recordings,
                          Display& display) {
  if (!request.pids) return;
  for (const uint32_t pid : *request.pids) {
    if (absl::c_none_of(recordings.all(), [=](const Recording& recording) {
          return recording.total.process.pid == pid;
        })) {
      display.Log(absl::StrCat("warning: you have no process ", pid,
                               " with a recording to show yet"));
    }
  }
}

absl::Status CheckDevices(const Request& request, const Machine& machine) {
  for (const uint32_t index : request.devices) {
    if (absl::c_none_of(machine.all(), [=](const Watched& watched) {
          return !watched.is_host() && watched.board.index == index;
        })) {
      const absl::Status& why = machine.why_no_gpus();
      return absl::NotFoundError(absl::StrCat(
          "there is no GPU ", index, why.ok() ? "" : ": ", why.message()));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Monitor> Monitor::Open(const Request& request) {
  Monitor monitor(request);
  if (!request.listen.empty()) {
    auto listening = Exporter::Listen(request.listen);
    if (!listening.ok()) return listening.status();
    monitor.exporter_ = *std::move(listening);
  }
  absl::Status status = CheckDevices(request, monitor.machine_);
  if (!status.ok()) return status;
  return monitor;
}

void Monitor::Run() {
  Display display(request_.output);
  if (!machine_.why_no_gpus().ok()) {
    display.Log(absl::StrCat("only the host is shown, because ",
                             machine_.why_no_gpus().message()));
  }
  Recordings recordings(request_.pids);
  Alerts alerts(request_.alerts);
  Actions actions(request_.alert_command, request_.alert_variables,
                  request_.alert_snapshot);

  const int64_t start_ns = common::NowNs();
  int64_t due_ns = start_ns + kFirstWaitNs;
  for (uint64_t taken = 0; taken < request_.count.value_or(UINT32_MAX) &&
                           FollowUntil(due_ns, recordings);
       ++taken) {
    machine_.Refresh();
    recordings.Refresh();
    const Moment moment = {absl::Now(), machine_, recordings.all()};
    if (exporter_ != nullptr) {
      exporter_->Publish(FamiliesOf(moment, request_.series));
    }
    if (taken == 0) {
      if (exporter_ != nullptr) display.Log("serving " + exporter_->url());
      WarnOfBlindRules(request_, machine_, display);
      WarnOfAbsentPrograms(request_, recordings, display);
    }
    for (const std::string& line :
         actions.Take(alerts.Check(machine_.all()), recordings.all())) {
      display.Log(moment.Stamp() + line);
    }
    const int64_t now_ns = common::NowNs();
    if (!display.Show(moment) ||
        now_ns - start_ns >= request_.duration_ns.value_or(INT64_MAX)) {
      break;
    }
    due_ns =
        std::max(due_ns + request_.interval_ns,
                 now_ns + std::min(request_.interval_ns / 4 * 3, kFirstWaitNs));
    if (request_.duration_ns && due_ns - start_ns > *request_.duration_ns) {
      due_ns =
          std::max(start_ns + *request_.duration_ns, now_ns + kFirstWaitNs);
    }
  }
}

}  // namespace gpuprof::monitor
