// Reads all traces of a job (the processes of one run) on a pool of threads.
// The results are collected in a fixed order, so the output does not depend on
// which thread finishes first.
#include "reader/job/job.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>
#include <future>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "reader/import/chrome/json_trace.h"
#include "reader/job/job_files.h"
#include "reader/job/transport.h"
#include "reader/job/worker_pool.h"

namespace gpuprof::reader {
namespace {

constexpr std::chrono::milliseconds kProgressInterval(100);

// The summary and the `finish` callback of each process that a task read. A
// task (JobFiles::Task) is the files that one thread reads together, such as
// one process's trace.
using TaskResult = absl::StatusOr<
    std::vector<std::pair<ProcessSummary, std::function<void()>>>>;

// Opens the task's files and reads the processes that the request selects.
TaskResult Read(JobFiles::Task& task, const JobRequest& request,
                NameTable& names, const VisitorFactory& factory,
                const std::shared_ptr<const GraphCaptures>& captures,
                Progress& progress) {
  const ProcessSources sources = std::exchange(
      task.open, nullptr)({task.path, names, progress, request.hints,
                           task.split_communicators, captures});
  if (!sources.ok()) return sources.status();
  TaskResult::value_type processes;
  // The progress that remains after opening is split evenly among the
  // processes.
  const double opened = progress.done();
  double begun = 0;
  for (const ProcessSource& source : *sources) {
    progress.BeginStage(opened + (1 - opened) * ++begun /
                                     static_cast<double>(sources->size()));
    if (!request.Wants(source.process)) continue;
    ProcessVisitors created = factory(source.process, source.clock);
    ProcessSummary summary = source.Replay(names, created.visitors);
    processes.emplace_back(std::move(summary), std::move(created.finish));
  }
  return processes;
}

// Runs tasks concurrently, and returns their results in the order in which they
// were started.
class TaskQueue {
 public:
  TaskQueue(const JobRequest& request, size_t tasks)
      : request_(request),
        num_tasks_(tasks),
        threads_(std::min(CountThreads(request), tasks)),
        pool_(threads_) {}

  // With several threads, the queue holds one more task than there are threads.
  // A thread can then start that task while the caller merges a result.
  [[nodiscard]] bool full() const {
    return running_.size() >= (threads_ > 1 ? threads_ + 1 : 1);
  }

  void Start(std::function<TaskResult(Progress&)> read) {
    Running& running = running_.emplace_back();
    running.result = pool_.Submit(std::packaged_task<TaskResult()>(
        std::bind_front(std::move(read), std::ref(running.progress))));
  }

  // Waits for the oldest task, and reports progress while it waits.
  TaskResult TakeOldest() {
    std::future<TaskResult>& oldest = running_.front().result;
    while (request_.on_progress &&
           oldest.wait_for(kProgressInterval) == std::future_status::timeout) {
      ShowProgress();
    }
    TaskResult result = oldest.get();
    running_.pop_front();
    ++finished_;
    if (request_.on_progress) ShowProgress();
    return result;
  }

 private:
  struct Running {
    Progress progress;
    std::future<TaskResult> result;
  };

  // Tasks get threads only to read in parallel or to let the caller report
  // progress, and never in gpuprof-mpi.
  static size_t CountThreads(const JobRequest& request) {
    if (request.transport != nullptr) return 0;
    if (request.threads > 1) return request.threads;
    return request.on_progress ? 1 : 0;
  }

  void ShowProgress() const {
    auto done = static_cast<double>(finished_);
    for (const Running& running : running_) done += running.progress.done();
    request_.on_progress(done / static_cast<double>(num_tasks_));
  }

  const JobRequest& request_;
  size_t num_tasks_;
  size_t finished_ = 0;
  std::deque<Running> running_;
  size_t threads_;
  WorkerPool<TaskResult> pool_;  // After `running_`, which its tasks use.
};

}  // namespace

absl::StatusOr<JobSummary> ReadJob(const JobRequest& request, NameTable& names,
                                   const VisitorFactory& factory) {
  JobFiles files(/*allow_headerless=*/!request.hints.columns.empty());
  absl::Status status = files.Find(request.paths);
  if (!status.ok()) return status;
  const auto captures =
      chrome::ReadGraphCaptures(request.graph_captures, names);
  if (!captures.ok()) return captures.status();
  std::vector<JobFiles::Task> tasks = files.TakeTasks();
  if (request.transport != nullptr) {
    ScatterFiles(*request.transport, names, tasks);
  }

  JobSummary job;
  TaskQueue queue(request, tasks.size());
  // `next` is the first task that has not started. It runs ahead of `task`,
  // whose result is taken, by as many tasks as the queue holds.
  auto next = tasks.begin();
  for (const JobFiles::Task& task : tasks) {
    for (; next != tasks.end() && !queue.full(); ++next) {
      queue.Start([&, next](Progress& progress) {
        return Read(*next, request, names, factory, *captures, progress);
      });
    }
    TaskResult result = queue.TakeOldest();
    if (!result.ok()) {
      status = files.RecordFailure(task.argument, task.path, result.status());
      if (!status.ok()) return status;
      continue;
    }
    for (auto& [summary, finish] : *result) {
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
  job.unreadable = files.skipped();
  return job;
}

absl::StatusOr<JobSummary> ReadJob(JobRequest request, NameTable& names,
                                   const VisitorList& visitors) {
  request.threads = 1;
  return ReadJob(request, names, [&](const auto&... /*process_and_clock*/) {
    return ProcessVisitors{visitors};
  });
}

}  // namespace gpuprof::reader
