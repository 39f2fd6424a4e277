// The main loop of `gpuprof monitor`. At each interval it samples the GPUs and
// the host, reads the new events of the user's recording processes, publishes
// the values to Prometheus, checks the alert rules, and prints the sample.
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
#include "output/text/escape.h"
#include "tools/monitor/actions.h"
#include "tools/monitor/signals.h"
#include "tools/monitor/subject.h"

namespace gpuprof::monitor {
namespace {

// The shortest time over which rates are meaningful. The first sample is taken
// this long after the baseline sample of Machine's constructor.
constexpr int64_t kMinSampleGapNs = 200'000'000;
constexpr size_t kMaxLogLines = 100;

// Prints samples and log lines in the requested output format.
class Display {
 public:
  explicit Display(Request::Output output) : output_(output) {}

  // Logs a message, such as a warning or an alert. The live view (kScreen)
  // draws the latest messages itself. Writing them to the terminal too would
  // disturb that view, so they then go to standard error only if it is not a
  // terminal.
  void Log(const std::string& line) {
    if (output_ != Request::kScreen || isatty(STDERR_FILENO) == 0) {
      std::cerr << absl::StrCat("gpuprof: ", output::Printable(line), "\n");
    }
    if (log_.size() == kMaxLogLines) log_.erase(log_.begin());
    log_.push_back(line);
  }

  // Returns false if standard output can no longer be written.
  bool Show(const Frame& frame) {
    if (output_ == Request::kLines) std::cout << RenderLines(frame);
    if (output_ == Request::kJson) std::cout << RenderJsonLines(frame);
    if (output_ == Request::kScreen) {
      winsize size = {};
      ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
      std::cout << RenderScreen(frame, log_,
                                size.ws_col < 10 ? 80 : size.ws_col,
                                size.ws_row == 0 ? 24 : size.ws_row);
    }
    if (std::cout.flush()) return true;
    // A closed pipe, as after `| head`, is not a failure. Swap in another
    // buffer so that the final flush of std::cout succeeds.
    if (errno == EPIPE) {
      static auto* const kDiscard = new std::stringbuf;
      std::cout.rdbuf(kDiscard);
    }
    return false;
  }

 private:
  Request::Output output_;
  std::vector<std::string> log_;
};

absl::Status CheckDevices(const Request& request, const Machine& machine) {
  for (const uint32_t index : request.devices) {
    if (absl::c_none_of(machine.all(), [=](const Device& device) {
          return !device.is_host() && device.info.index == index;
        })) {
      const absl::Status& why = machine.gpu_status();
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
  if (!request.job.empty()) return monitor;
  absl::Status status =
      CheckDevices(request, monitor.machine_.emplace(request.devices));
  if (!status.ok()) return status;
  return monitor;
}

void Monitor::Run() {
  Display display(request_.output);
  const Log warn = [&display](const std::string& line) { display.Log(line); };
  std::unique_ptr<Subject> subject;
  if (machine_) {
    subject = WatchHost(request_, *machine_);
    if (!machine_->gpu_status().ok()) {
      display.Log(absl::StrCat("only the host is shown, because ",
                               machine_->gpu_status().message()));
    }
  } else {
    subject = WatchJob(request_);
  }
  AlertTracker rules(request_.alerts);
  AlertActions actions(request_.alert_command, request_.alert_variables,
                       request_.alert_snapshot);
  const auto handle = [&](const std::vector<Alert>& alerts) {
    const auto save_snapshots = [&](std::vector<std::string>& log) {
      subject->SaveSnapshots(log);
    };
    for (const std::string& line : actions.Handle(alerts, save_snapshots)) {
      display.Log(Timestamp(absl::Now()) + line);
    }
  };
  // Returns false if an exit signal arrives.
  const auto poll_until = [&](int64_t time_ns) {
    while (time_ns - common::NowNs() > subject->poll_interval_ns() * 3 / 2) {
      if (!SleepUntil(common::NowNs() + subject->poll_interval_ns())) {
        return false;
      }
      handle(subject->Poll(warn));
    }
    return SleepUntil(time_ns);
  };

  const int64_t start_ns = common::NowNs();
  int64_t due_ns = start_ns + kMinSampleGapNs;
  for (uint64_t samples = 0;
       samples < request_.count.value_or(UINT32_MAX) && poll_until(due_ns);
       ++samples) {
    std::vector<Alert> alerts;
    const Frame frame = subject->Sample(warn, alerts);
    if (exporter_ != nullptr) {
      exporter_->Publish(BuildFamilies(frame, request_.series));
      if (samples == 0) display.Log("serving " + exporter_->url());
    }
    absl::c_move(rules.Check(frame.devices), std::back_inserter(alerts));
    handle(alerts);
    const int64_t now_ns = common::NowNs();
    if (!display.Show(frame) || subject->HasEnded() ||
        now_ns - start_ns >= request_.duration_ns.value_or(INT64_MAX)) {
      break;
    }
    // Keep to the schedule, but leave a minimum gap after a slow sample. A
    // sample that would fall after the end of --duration is taken at that end
    // instead.
    due_ns = std::max(
        due_ns + request_.interval_ns,
        now_ns + std::min(request_.interval_ns / 4 * 3, kMinSampleGapNs));
    if (request_.duration_ns && due_ns - start_ns > *request_.duration_ns) {
      due_ns =
          std::max(start_ns + *request_.duration_ns, now_ns + kMinSampleGapNs);
    }
  }
}

}  // namespace gpuprof::monitor
