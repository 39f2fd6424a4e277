#include "analysis/communication/job_times.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "analysis/names/openmp_constructs.h"
#include "analysis/trackers/shared_gpus.h"

namespace gpuprof::analysis {
namespace {

using format::Total;
using reader::ThreadEvent;

// OpenMP's ranges are told a chunk ahead of the scopes.
constexpr size_t kHeldBetweenSettlings = size_t{1} << 16;
constexpr size_t kMaxHeld = size_t{1} << 20;

int64_t TimeOf(const Selection& selection, std::optional<int64_t> since_start,
               int64_t otherwise) {
  return since_start && *since_start < INT64_MAX / 4
             ? selection.start_ns + *since_start
         : since_start ? INT64_MAX
                       : otherwise;
}

}  // namespace

JobTimes::JobTimes(ProcessContext& context)
    : context_(context),
      scope_(context.selection().filter.scope),
      calls_(context.Use<CommCalls>()),
      uses_([this](format::NameId name) { return UseOf(name); }),
      region_(TimeOf(context.selection(), context.selection().filter.from_ns,
                     INT64_MIN),
              TimeOf(context.selection(), context.selection().filter.to_ns,
                     INT64_MAX)) {
  if (scope_.empty()) region_.Open(INT64_MIN);
  calls_.SubscribeToTimes([this](const MpiTime& time) {
    if (time.tid) {
      NoteMpi(*time.tid, time.site.call, time.begin_ns,
              time.begin_ns + time.total.total_ns);
    }
  });
  calls_.SubscribeToCalls([this](const CommCall& call) {
    if (!call.ended && !call.nccl) {
      NoteMpi(call.tid, call.site.call, call.begin_ns, call.end_ns);
    }
  });
  context.Use<PhysicalGpuUse>().Subscribe(
      [this](uint32_t device, int64_t from_ns, int64_t to_ns, Running running) {
        BusyTimes times;
        times.Add(running, region_.Overlap(from_ns, to_ns));
        ProcessTimes::Gpu& gpu = own_.gpus[device];
        gpu.compute_ns += times.compute_ns;
        gpu.busy_ns += times.busy_ns;
        gpu.span_ns += times.span_ns;
      });
}

JobTimes::Use JobTimes::UseOf(format::NameId name) const {
  const absl::string_view text = WithoutPlace(context_.names()[name]);
  if (calls_.IsMpi(name)) {
    return absl::StartsWith(text, "MPI_Init") ? kInit
           : text == "MPI_Finalize"           ? kFinalize
                                              : kMpi;
  }
  if (text == "parallel") return kParallel;
  if (text == "implicit task") return kInTeam;
  return IsOpenMpWait(text) ? kOpenMpWait : kUses;
}

void JobTimes::NoteMpi(uint32_t tid, format::NameId call, int64_t from_ns,
                       int64_t to_ns) {
  own_.mpi_ns = 0;
  const Use use = uses_[call];
  if (use == kInit) {
    region_.NotBefore(to_ns);
    by_thread_.clear();
    own_.gpus.clear();
  } else if (use == kFinalize) {
    region_.NotAfter(from_ns);
  } else if (!scope_.empty() && scope_tid_ != tid) {
    HoldLonger({tid, kMpi, from_ns, to_ns});
  } else {
    held_mpi_.push_back({tid, kMpi, from_ns, to_ns});
  }
}

void JobTimes::FollowScope(uint32_t tid, const ThreadEvent& event) {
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
      const format::Collective what = event.exchange->collective;
      if (what == format::Collective::kInit) region_.NotBefore(event.time_ns);
      if (what == format::Collective::kFinalize) {
        region_.NotAfter(event.time_ns);
      }
    }
  } else if (!scope_.empty()) {
    for (const ThreadEvent& event : events) FollowScope(tid, event);
  }
  if (!held_mpi_.empty()) Settle(held_mpi_, INT64_MAX);
}

void JobTimes::Settle(std::vector<Spent>& held, int64_t time_ns) {
  std::erase_if(held, [&](const Spent& spent) {
    if (spent.to_ns > time_ns) return false;
    if (const int64_t ns = region_.Overlap(spent.from_ns, spent.to_ns);
        ns != 0) {
      by_thread_[spent.tid][spent.use] += ns;
    }
    return true;
  });
}

void JobTimes::OnOpenMp(const format::Range& range,
                        reader::RangeChange change) {
  const Use use = uses_[range.name];
  if (use >= kUses || change == reader::RangeChange::kLost) return;
  HoldLonger(
      {range.tid, use, range.begin_ns, range.begin_ns + range.duration_ns});
}

void JobTimes::OnGpuWork(const reader::GpuWork& work) {
  // It counts also if it idles for all of the chosen time.
  if (context_.selection().WantsDevice(work.place.device)) {
    own_.gpus.try_emplace(work.place.device);
  }
}

void JobTimes::HoldLonger(const Spent& spent) {
  held_longer_.push_back(spent);
  if (held_longer_.size() < settle_at_) return;
  const bool region_is_known =
      scope_.empty() && !context_.process().communicates;
  Settle(held_longer_, region_is_known || held_longer_.size() > kMaxHeld
                           ? INT64_MAX
                           : now_ns_);
  settle_at_ = held_longer_.size() + kHeldBetweenSettlings;
}

void JobTimes::OnApiCall(const format::ApiCall& call,
                         absl::Span<const reader::LaunchedWork> /*launched*/) {
  // Neither a call inside another nor one inside MPI counts again.
  if (calls_.CallOf(call.tid) != nullptr && !calls_.CallOf(call.tid)->nccl) {
    return;
  }
  int64_t& until_ns =
      in_gpu_call_until_.try_emplace(call.tid, INT64_MIN).first->second;
  by_thread_[call.tid][kGpuCalls] += region_.Overlap(
      std::max(call.span.start_ns, until_ns), call.span.end_ns());
  until_ns = std::max(until_ns, call.span.end_ns());
}

void JobTimes::OnTotals(absl::Span<const Total> totals, int64_t time_ns) {
  if (!context_.selection().WantsTime(time_ns)) return;
  std::vector<bool> inside;
  for (const Total& total : totals) {
    const bool is_scope = total.kind == Total::Kind::kScope;
    const bool below =
        total.parent == format::kNoId ? scope_.empty() : inside[total.parent];
    const bool enters =
        !below && is_scope && context_.names()[total.name] == scope_;
    inside.push_back(below || enters);
    if (enters) summed_scope_ns_ += total.total_ns;
    if (!total.is_polls() && !(is_scope && calls_.IsMpi(total.name))) continue;
    own_.mpi_ns = 0;
    if (below && (!is_scope || uses_[total.name] == kMpi)) {
      by_thread_[0][kMpi] += total.total_ns;
    }
  }
}

int64_t JobTimes::Most(Use use) const {
  int64_t ns = 0;
  for (const auto& [tid, uses] : by_thread_) ns = std::max(ns, uses[use]);
  return std::min(ns, own_.elapsed_ns);
}

int64_t JobTimes::Sum(Use use) const {
  int64_t ns = 0;
  for (const auto& [tid, uses] : by_thread_) ns += uses[use];
  return ns;
}

void JobTimes::OnOpenWork(const format::OpenWork& work) {
  if (work.state != format::OpenWork::State::kQueued) {
    open_work_.push_back(work);
  }
}

void JobTimes::EndProcess(const reader::ProcessSummary& summary) {
  const int64_t end_ns =
      summary.stretches.empty() ? now_ns_ : summary.stretches.back().end_ns();
  int64_t unknown_ns = 0;
  for (const format::OpenWork& work : open_work_) {
    unknown_ns += std::max<int64_t>(
        std::min(work.unknown_until_ns(), end_ns) - work.span.start_ns, 0);
  }
  own_.lacks_gpu_time = unknown_ns > summary.recorded_ns / 100;
  Settle(held_longer_, INT64_MAX);
  own_.rank = summary.process.rank;
  own_.world_size = summary.process.world_size;
  own_.lacks_time = !summary.finished || summary.evicted_chunks != 0 ||
                    summary.missing_chunks != 0;
  own_.elapsed_ns = summed_scope_ns_;
  const std::vector<format::Span> whole = {
      {summary.process.start_ns, summary.recorded_ns}};
  for (const format::Span& stretch :
       summary.stretches.empty() ? whole : summary.stretches) {
    own_.elapsed_ns += region_.Overlap(stretch.start_ns, stretch.end_ns());
  }
  const Filter& filter = context_.selection().filter;
  if (summary.process.totals_only && own_.mpi_ns &&
      (filter.from_ns || filter.to_ns || Sum(kMpi) > own_.elapsed_ns ||
       (!scope_.empty() && (own_.lacks_time || summary.cut_short)))) {
    ++left_out_;
    return;
  }
  if (own_.elapsed_ns <= 0) return;
  if (own_.mpi_ns) {
    own_.mpi_ns = summary.process.totals_only ? Sum(kMpi) : Most(kMpi);
  }
  own_.gpu_calls_ns = Most(kGpuCalls);
  own_.threads = absl::c_count_if(by_thread_, [](const auto& thread) {
    return thread.second[kInTeam] != 0;
  });
  own_.useful_ns =
      std::clamp<int64_t>(own_.elapsed_ns - Most(kParallel) + Sum(kInTeam) -
                              Sum(kOpenMpWait) - Sum(kMpi),
                          0, own_.elapsed_ns * std::max(own_.threads, 1U));
  own_.incomplete = summary.losses.scopes != 0;
  own_.totals_only = summary.process.totals_only;
  own_.uses_gpus = !own_.gpus.empty();
  std::erase_if(own_.gpus, [this](const auto& gpu) {
    return !context_.Find<GpuSharing>()->Reports(gpu.first);
  });
  processes_.push_back(std::move(own_));
}

void JobTimes::Merge(JobTimes& later) {
  left_out_ += later.left_out_;
  absl::c_move(later.processes_, std::back_inserter(processes_));
}

}  // namespace gpuprof::analysis
