// Sums each process's time in MPI, OpenMP, GPU API calls and GPU work, as input
// for the parallel efficiency metrics (pop.h). Only the "region" counts: the
// time between MPI_Init and MPI_Finalize, narrowed by --from, --to and --scope.
// The region becomes known only as the trace is read, so intervals that arrive
// early are deferred.
#include "analysis/communication/job_times.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "analysis/names/openmp_constructs.h"
#include "analysis/trackers/shared_gpus.h"

namespace gpuprof::analysis {
namespace {

using format::Collective;
using format::Total;
using reader::ThreadEvent;

// OpenMP constructs arrive up to a chunk (one block of the trace) ahead of the
// scopes that define the region, so they are deferred and processed in batches.
// Beyond kMaxDeferred, all are counted against the region as it is known then.
constexpr size_t kFlushInterval = size_t{1} << 16;
constexpr size_t kMaxDeferred = size_t{1} << 20;

}  // namespace

JobTimes::JobTimes(ProcessContext& context)
    : context_(context),
      scope_(context.selection().filter.scope),
      calls_(context.Use<CommCalls>()),
      activities_([this](format::NameId name) { return ActivityOf(name); }),
      region_(context.selection().FirstTime(), context.selection().EndTime()) {
  if (scope_.empty()) region_.Open(INT64_MIN);
  calls_.SubscribeToTimes([this](const MpiTime& time) {
    if (time.tid) {
      last_return_ns_ =
          std::max(last_return_ns_, time.begin_ns + time.total.total_ns);
      OnMpiCall(*time.tid, time.site.call, time.begin_ns,
                time.begin_ns + time.total.total_ns);
    }
  });
  calls_.SubscribeToCalls([this](const CommCall& call) {
    if (call.has_ended || !call.is_mpi()) return;
    if (activities_[call.site.call] != kMpi) {
      return OnMpiCall(call.tid, call.site.call, call.begin_ns, call.end_ns);
    }
    // EndProcess decides whether the region includes this call.
    times_.mpi_ns = 0;
    last_open_call_ns_ = std::max(last_open_call_ns_, call.begin_ns);
    deferred_.push_back({call.tid, kMpi, call.begin_ns, call.end_ns});
  });
  context.Use<PhysicalGpuUse>().Subscribe([this](uint32_t device,
                                                 int64_t from_ns, int64_t to_ns,
                                                 WorkKinds running) {
    BusyTimes times;
    times.Add(running, region_.Overlap(from_ns, to_ns));
    ProcessTimes::Gpu& gpu = times_.gpus[device];
    gpu.compute_ns += times.compute_ns;
    gpu.busy_ns += times.busy_ns;
    gpu.span_ns += times.span_ns;
  });
}

JobTimes::Activity JobTimes::ActivityOf(format::NameId name) const {
  const absl::string_view text = WithoutLocation(context_.names()[name]);
  if (calls_.IsMpi(name)) {
    return absl::StartsWith(text, "MPI_Init") ? kInit
           : text == "MPI_Finalize"           ? kFinalize
                                              : kMpi;
  }
  if (text == "parallel") return kParallel;
  if (text == "implicit task") return kImplicitTask;
  return IsOpenMpWait(text) ? kOpenMpWait : kOther;
}

void JobTimes::OnMpiCall(uint32_t tid, format::NameId call, int64_t from_ns,
                         int64_t to_ns) {
  times_.mpi_ns = 0;  // Marks the process as one that uses MPI.
  const Activity activity = activities_[call];
  if (activity == kInit) {
    // The region turns out to start only here, so discard what was counted.
    region_.ClipStart(to_ns);
    by_thread_.clear();
    times_.gpus.clear();
  } else if (activity == kFinalize) {
    region_.ClipEnd(from_ns);
  } else if (!scope_.empty() && scope_tid_ != tid) {
    Defer({tid, kMpi, from_ns, to_ns});
  } else {
    pending_mpi_.push_back({tid, kMpi, from_ns, to_ns});
  }
}

void JobTimes::TrackScope(uint32_t tid, const ThreadEvent& event) {
  if (scope_tid_.value_or(tid) != tid) return;
  if (!event.begins_scope()) {
    if (event.ends_scope() && depth_in_scope_ != 0) {
      --depth_in_scope_;
      if (depth_in_scope_ == 0) region_.Close(event.time_ns);
    }
  } else if (depth_in_scope_ != 0) {
    ++depth_in_scope_;
  } else if (context_.names()[event.name] == scope_) {
    scope_tid_ = tid;
    depth_in_scope_ = 1;
    region_.Open(event.time_ns);
  }
}

void JobTimes::OnThreadEvents(uint32_t tid,
                              absl::Span<const ThreadEvent> events) {
  now_ns_ = std::max(now_ns_, events.back().time_ns);
  if (context_.process().totals_only) {
    for (const ThreadEvent& event : events) {
      if (event.kind != ThreadEvent::Kind::kCommEvent) continue;
      const Collective collective = event.comm_event->collective;
      if (collective == Collective::kInit) region_.ClipStart(event.time_ns);
      if (collective == Collective::kFinalize) region_.ClipEnd(event.time_ns);
    }
  } else if (!scope_.empty()) {
    for (const ThreadEvent& event : events) TrackScope(tid, event);
  }
  if (!pending_mpi_.empty()) Accumulate(pending_mpi_, INT64_MAX);
}

void JobTimes::Accumulate(std::vector<Period>& periods, int64_t time_ns) {
  std::erase_if(periods, [&](const Period& period) {
    if (period.to_ns > time_ns) return false;
    const int64_t ns = region_.Overlap(period.from_ns, period.to_ns);
    if (ns != 0) by_thread_[period.tid][period.activity] += ns;
    return true;
  });
}

void JobTimes::OnOpenMp(const format::Range& range,
                        reader::RangeChange change) {
  const Activity activity = activities_[range.name];
  if (activity >= kOther || change == reader::RangeChange::kLost) return;
  Defer({range.tid, activity, range.begin_ns,
         range.begin_ns + range.duration_ns});
}

void JobTimes::OnGpuWork(const reader::GpuWork& work) {
  // List the GPU even if it is idle throughout the region.
  if (context_.selection().WantsDevice(work.stream_id.device)) {
    times_.gpus.try_emplace(work.stream_id.device);
  }
}

void JobTimes::Defer(const Period& period) {
  deferred_.push_back(period);
  if (deferred_.size() < flush_at_) return;
  // Without --scope and without MPI, no later event can change the region.
  const bool region_is_known =
      scope_.empty() && !context_.process().communicates;
  Accumulate(deferred_, region_is_known || deferred_.size() > kMaxDeferred
                            ? INT64_MAX
                            : now_ns_);
  flush_at_ = deferred_.size() + kFlushInterval;
}

void JobTimes::OnApiCall(const format::ApiCall& call,
                         absl::Span<const reader::LaunchedWork> /*launched*/) {
  // Count no time twice: skip calls inside MPI, and clip nested GPU API calls.
  const CommCall* enclosing = calls_.CurrentCall(call.tid);
  if (enclosing != nullptr && enclosing->is_mpi()) return;
  int64_t& until_ns =
      gpu_call_end_ns_.try_emplace(call.tid, INT64_MIN).first->second;
  by_thread_[call.tid][kGpuCalls] += region_.Overlap(
      std::max(call.span.start_ns, until_ns), call.span.end_ns());
  until_ns = std::max(until_ns, call.span.end_ns());
}

void JobTimes::OnTotals(absl::Span<const Total> totals, int64_t time_ns) {
  if (!context_.selection().WantsTime(time_ns)) return;
  // For each total, whether it is the scope that --scope names or lies inside
  // it.
  std::vector<bool> inside;
  for (const Total& total : totals) {
    const bool is_scope = total.kind == Total::Kind::kScope;
    const bool in_scope =
        total.parent == format::kNoId ? scope_.empty() : inside[total.parent];
    const bool enters =
        !in_scope && is_scope && context_.names()[total.name] == scope_;
    inside.push_back(in_scope || enters);
    if (enters) scope_total_ns_ += total.total_ns;
    // Count MPI calls, other than MPI_Init and MPI_Finalize, and unsuccessful
    // polls. Totals name no thread, so they all go to thread 0.
    if (!total.is_polls() && !(is_scope && calls_.IsMpi(total.name))) continue;
    times_.mpi_ns = 0;
    if (in_scope && (!is_scope || activities_[total.name] == kMpi)) {
      by_thread_[0][kMpi] += total.total_ns;
    }
  }
}

int64_t JobTimes::ThreadMax(Activity activity) const {
  int64_t ns = 0;
  for (const auto& [tid, sums] : by_thread_) ns = std::max(ns, sums[activity]);
  return std::min(ns, times_.elapsed_ns);
}

int64_t JobTimes::ThreadSum(Activity activity) const {
  int64_t ns = 0;
  for (const auto& [tid, sums] : by_thread_) ns += sums[activity];
  return ns;
}

void JobTimes::OnOpenWork(const format::OpenWork& work) {
  if (work.state != format::OpenWork::State::kQueued) {
    open_work_.push_back(work);
  }
}

void JobTimes::EndProcess(const reader::ProcessSummary& summary) {
  const int64_t end_ns =
      summary.intervals.empty() ? now_ns_ : summary.intervals.back().end_ns();
  int64_t unknown_ns = 0;
  for (const format::OpenWork& work : open_work_) {
    unknown_ns += std::max<int64_t>(
        std::min(work.unknown_until_ns(), end_ns) - work.span.start_ns, 0);
  }
  times_.lacks_gpu_time = unknown_ns > summary.recorded_ns / 100;
  // A call that a rank was in when it died measures a hang, or the delay until
  // the rank was killed, and not the efficiency of the job.
  if ((!summary.finished || summary.cut_short) &&
      last_open_call_ns_ > last_return_ns_) {
    region_.ClipEnd(last_open_call_ns_);
  }
  Accumulate(deferred_, INT64_MAX);
  times_.rank = summary.process.rank;
  times_.world_size = summary.process.world_size;
  times_.has_gaps = !summary.finished || summary.evicted_chunks != 0 ||
                    summary.missing_chunks != 0;
  times_.elapsed_ns = scope_total_ns_;
  const std::vector<format::Span> whole = {
      {summary.process.start_ns, summary.recorded_ns}};
  for (const format::Span& span :
       summary.intervals.empty() ? whole : summary.intervals) {
    times_.elapsed_ns += region_.Overlap(span.start_ns, span.end_ns());
  }
  const Filter& filter = context_.selection().filter;
  // Leave out a totals-only rank whose time in MPI cannot be derived. Totals
  // cannot be cut to a time range. More MPI time than elapsed time means that
  // several threads overlapped, and totals cannot be split by thread. They also
  // omit a scope that was still open when the trace ended.
  if (summary.process.totals_only && times_.mpi_ns &&
      (filter.from_ns || filter.to_ns || ThreadSum(kMpi) > times_.elapsed_ns ||
       (!scope_.empty() && (times_.has_gaps || summary.cut_short)))) {
    ++left_out_;
    return;
  }
  if (times_.elapsed_ns <= 0) return;
  if (times_.mpi_ns) {
    times_.mpi_ns =
        summary.process.totals_only ? ThreadSum(kMpi) : ThreadMax(kMpi);
  }
  times_.gpu_calls_ns = ThreadMax(kGpuCalls);
  times_.threads = absl::c_count_if(by_thread_, [](const auto& thread) {
    return thread.second[kImplicitTask] != 0;
  });
  // Useful time = serial time + time in implicit tasks - OpenMP waits - MPI.
  times_.useful_ns = std::clamp<int64_t>(
      times_.elapsed_ns - ThreadMax(kParallel) + ThreadSum(kImplicitTask) -
          ThreadSum(kOpenMpWait) - ThreadSum(kMpi),
      0, times_.elapsed_ns * std::max(times_.threads, 1U));
  times_.incomplete = summary.losses.scopes != 0;
  times_.totals_only = summary.process.totals_only;
  times_.uses_gpus = !times_.gpus.empty();
  // A GPU that several processes share is kept by only one of them.
  std::erase_if(times_.gpus, [this](const auto& gpu) {
    return !context_.Find<GpuSharing>()->Reports(gpu.first);
  });
  processes_.push_back(std::move(times_));
}

void JobTimes::Merge(JobTimes& later) {
  left_out_ += later.left_out_;
  absl::c_move(later.processes_, std::back_inserter(processes_));
}

}  // namespace gpuprof::analysis
