// Takes the samples of `gpuprof monitor`, either of this host or of a job.
#include "tools/monitor/subject.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tools/monitor/actions.h"
#include "tools/monitor/job_alerts.h"

namespace gpuprof::monitor {
namespace {

void WarnOfUnavailableMetrics(const Request& request, const Machine& machine,
                              const Log& log) {
  for (const AlertRule& rule : request.alerts) {
    if (absl::c_none_of(machine.all(), [&](const Device& device) {
          return device.now()[rule.metric].has_value();
        })) {
      log(absl::StrCat("warning: no device reports ",
                       format::InfoOf(rule.metric).key, " now, so \"",
                       rule.text, "\" may never fire"));
    }
  }
}

void WarnOfMissingPids(const Request& request,
                       const RecordingScanner& recordings, const Log& log) {
  if (!request.pids) return;
  for (const uint32_t pid : *request.pids) {
    if (absl::c_none_of(recordings.all(), [=](const Recording& recording) {
          return recording.total.process.pid == pid;
        })) {
      log(absl::StrCat("warning: you have no process ", pid,
                       " with a recording yet"));
    }
  }
}

class HostSubject final : public Subject {
 public:
  HostSubject(const Request& request, Machine& machine)
      : request_(request), machine_(machine), recordings_(request.pids) {}

  // The output treats an event as recent if it was read in the last ten
  // seconds, no matter when it occurred. Without polling, a long --interval
  // would make old events appear recent.
  [[nodiscard]] int64_t poll_interval_ns() const override {
    return 1'000'000'000;
  }
  std::vector<Alert> Poll(const Log& /*log*/) override {
    recordings_.Refresh();
    return {};
  }

  Frame Sample(const Log& log, std::vector<Alert>& /*alerts*/) override {
    machine_.Refresh();
    recordings_.Refresh();
    if (!std::exchange(has_sampled_, true)) {
      WarnOfUnavailableMetrics(request_, machine_, log);
      WarnOfMissingPids(request_, recordings_, log);
    }
    return {absl::Now(), machine_.name(), machine_.all(), recordings_.all()};
  }

  void SaveSnapshots(std::vector<std::string>& log) override {
    monitor::SaveSnapshots(recordings_.all(), log);
  }

 private:
  const Request& request_;
  Machine& machine_;
  RecordingScanner recordings_;
  bool has_sampled_ = false;
};

class JobSubject final : public Subject {
 public:
  explicit JobSubject(const Request& request)
      : job_(request.job),
        alerts_(request.hang_after_ns),
        serves_series_(!request.listen.empty()) {}

  // Each poll opens every rank's file, so a large job is polled less often.
  [[nodiscard]] int64_t poll_interval_ns() const override {
    return job_.ranks().size() <= 256 ? 250'000'000 : 1'000'000'000;
  }
  std::vector<Alert> Poll(const Log& log) override {
    job_.Refresh();
    if (job_.is_behind() && !std::exchange(has_warned_, true)) {
      log("warning: the traces grow faster than they can be read, so parts are "
          "skipped; "
          "record with GPUPROF_DETAIL=summary");
    }
    return alerts_.Check(job_);
  }

  Frame Sample(const Log& log, std::vector<Alert>& alerts) override {
    alerts = Poll(log);
    gpus_ = job_.Gpus();
    recordings_.clear();
    if (serves_series_) {
      for (const Rank* rank : job_.ranks()) {
        recordings_.push_back({rank->tail.SinceStart()});
      }
    }
    return {absl::Now(), job_.path(), gpus_,
            recordings_, &job_,       alerts_.Firing()};
  }

  void SaveSnapshots(std::vector<std::string>& log) override {
    log.push_back(job_.RequestSnapshots());
  }
  [[nodiscard]] bool HasEnded() const override { return job_.HasEnded(); }

 private:
  Job job_;
  JobAlerts alerts_;
  bool serves_series_;
  bool has_warned_ = false;
  std::vector<Device> gpus_;
  std::vector<Recording> recordings_;
};

}  // namespace

std::unique_ptr<Subject> WatchHost(const Request& request, Machine& machine) {
  return std::make_unique<HostSubject>(request, machine);
}

std::unique_ptr<Subject> WatchJob(const Request& request) {
  return std::make_unique<JobSubject>(request);
}

}  // namespace gpuprof::monitor
