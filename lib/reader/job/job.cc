#include "reader/job/job.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <future>
#include <memory>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "reader/job/job_files.h"
#include "reader/job/transport.h"

namespace gpuprof::reader {
namespace {

constexpr std::chrono::milliseconds kProgressInterval(100);

using Outcome = absl::StatusOr<
    std::vector<std::pair<ProcessSummary, std::function<void()>>>>;

Outcome Read(JobFiles::Part& part, const JobRequest& request, NameTable& names,
             const Listen& listen, Progress& progress) {
  const ProcessSources sources = std::exchange(part.open, nullptr)(
      {part.path, names, progress, request.hints, part.split_communicators});
  if (!sources.ok()) return sources.status();
  Outcome::value_type processes;
  const double opened = progress.done();
  double begun = 0;
  for (const ProcessSource& source : *sources) {
    progress.BeginStage(opened + (1 - opened) * ++begun /
                                     static_cast<double>(sources->size()));
    if (!request.Wants(source.process)) continue;
    Listeners listeners = listen(source.process, source.clock);
    ProcessSummary summary = source.Play(names, listeners.visitors);
    processes.emplace_back(std::move(summary), std::move(listeners.finish));
  }
  return processes;
}

// The parts that are being read, oldest first.
class Readings {
 public:
  Readings(const JobRequest& request, size_t parts)
      : request_(request), parts_(parts) {}

  [[nodiscard]] bool full() const {
    return running_.size() >=
           std::max<size_t>(request_.team != nullptr ? 1 : request_.threads, 1);
  }

  void Start(std::function<Outcome(Progress&)> read) {
    Running& running = running_.emplace_back();
    // With both, a thread that cannot be had leaves the work to the caller's.
    const std::launch policy =
        request_.team == nullptr &&
                (request_.threads > 1 || request_.on_progress)
            ? std::launch::async | std::launch::deferred
            : std::launch::deferred;
    running.outcome =
        std::async(policy, std::move(read), std::ref(running.progress));
  }

  Outcome TakeOldest() {
    std::future<Outcome>& oldest = running_.front().outcome;
    while (request_.on_progress &&
           oldest.wait_for(kProgressInterval) == std::future_status::timeout) {
      ShowProgress();
    }
    Outcome outcome = oldest.get();
    running_.pop_front();
    ++finished_;
    if (request_.on_progress) ShowProgress();
    return outcome;
  }

 private:
  struct Running {
    Progress progress;
    std::future<Outcome> outcome;
  };

  void ShowProgress() const {
    auto done = static_cast<double>(finished_);
    for (const Running& running : running_) done += running.progress.done();
    request_.on_progress(done / static_cast<double>(parts_));
  }

  const JobRequest& request_;
  size_t parts_;
  size_t finished_ = 0;
  std::deque<Running> running_;
};

}  // namespace

absl::StatusOr<JobSummary> ReadJob(const JobRequest& request, NameTable& names,
                                   const Listen& listen) {
  JobFiles files(/*takes_bare_logs=*/!request.hints.columns.empty());
  absl::Status status = files.Find(request.paths);
  if (!status.ok()) return status;
  std::vector<JobFiles::Part> parts = files.TakeParts();
  if (request.team != nullptr) ScatterFiles(*request.team, names, parts);

  JobSummary job;
  Readings readings(request, parts.size());
  auto next = parts.begin();
  for (const JobFiles::Part& part : parts) {
    for (; next != parts.end() && !readings.full(); ++next) {
      readings.Start([&, next](Progress& progress) {
        return Read(*next, request, names, listen, progress);
      });
    }
    Outcome outcome = readings.TakeOldest();
    if (!outcome.ok()) {
      status = files.NoteFailure(part.argument, part.path, outcome.status());
      if (!status.ok()) return status;
      continue;
    }
    for (auto& [summary, finish] : *outcome) {
      job.processes.push_back(std::move(summary));
      if (finish) finish();
    }
  }
  if (job.processes.empty()) {
    return absl::NotFoundError(absl::StrCat(
        "no trace has rank ", absl::StrJoin(request.ranks, " or ")));
  }
  absl::c_stable_sort(job.processes, [](const auto& a, const auto& b) {
    return a.process.rank < b.process.rank;
  });
  job.unreadable = files.left_out();
  return job;
}

absl::StatusOr<JobSummary> ReadJob(JobRequest request, NameTable& names,
                                   const VisitorList& visitors) {
  request.threads = 1;
  return ReadJob(request, names,
                 [&](const auto& /*process*/, const auto& /*clock*/) {
                   return Listeners{visitors};
                 });
}

}  // namespace gpuprof::reader
