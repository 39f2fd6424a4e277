// Finds the gaps in which a GPU had nothing to run, and what the host did in
// them. While a GPU is idle, every thread's time is summed by site (scope,
// PyTorch operator and API call). When the next work arrives, the gap is
// published with the sums of the thread that launched that work.
#include "analysis/trackers/idle_gaps.h"

#include <algorithm>

namespace gpuprof::analysis {

IdleGaps::IdleGaps(ProcessContext& context)
    : context_(context),
      sharing_(context.Use<GpuSharing>()),
      host_(context.Use<HostTracker>()) {
  host_.Subscribe([this](const auto& interval) { AddInterval(interval); });
}

void IdleGaps::AddInterval(const HostInterval& interval) {
  for (auto& [id, device] : devices_) {
    const int64_t gap_start_ns = device.busy_until_ns;
    if (interval.to_ns < gap_start_ns) continue;
    HostActivityInGap& thread = device.threads[interval.tid];
    thread.sites[interval.site] +=
        interval.to_ns - std::max(interval.from_ns, gap_start_ns);
    if (interval.site.call != format::kNoId &&
        interval.call.start_ns < gap_start_ns) {
      thread.call_at_start = interval;
    }
  }
}

IdleGaps::HostActivityInGap IdleGaps::Snapshot(Device& device, uint32_t tid,
                                               int64_t time_ns) {
  host_.AdvanceTo(tid, time_ns);
  HostActivityInGap activity = device.threads[tid];
  // The empty Site() stands for time outside any scope or call.
  if (!host_.has_loader() || !activity.sites.contains(Site())) return activity;
  // If the thread was outside any scope while another thread was loading data,
  // assume that it was waiting for that loader.
  host_.AdvanceAllTo(time_ns);
  std::pair<int64_t, format::NameId> longest = {0, format::kNoId};
  for (const auto& [other_tid, other_activity] : device.threads) {
    for (const auto& [site, ns] : other_activity.sites) {
      if (other_tid != tid && site.loads_data) {
        longest = std::max(longest, {ns, site.scope});
      }
    }
  }
  const int64_t ns = std::min(longest.first, activity.sites[Site()]);
  if (ns == 0) return activity;
  activity.sites[Site()] -= ns;
  activity.sites[{.scope = longest.second, .loads_data = true}] += ns;
  return activity;
}

void IdleGaps::OnApiCall(const format::ApiCall& call,
                         absl::Span<const reader::LaunchedWork> launched) {
  for (const reader::LaunchedWork& work : launched) {
    const auto found = devices_.find(work.device);
    if (found == devices_.end()) continue;
    Device& device = found->second;
    // The GPU is idle at this launch, and so far this work is the first that
    // will start. Record what the thread has done up to the launch.
    if (call.span.start_ns > device.busy_until_ns &&
        work.start_ns >= call.span.start_ns &&
        work.start_ns < device.next_start_ns) {
      device.next_start_ns = work.start_ns;
      device.before_launch = Snapshot(device, call.tid, call.span.start_ns);
    }
  }
}

void IdleGaps::OnPythonSample(const format::PythonSample& sample) {
  // A single observation represents at most about this long. It counts in full
  // even in a shorter gap, because most such gaps have no sample.
  constexpr int64_t kMaxObservationNs = 15'000'000;
  for (auto& [id, device] : devices_) {
    const int64_t idle_ns = sample.span.start_ns - device.busy_until_ns;
    if (idle_ns <= 0 || device.next_start_ns != INT64_MAX) continue;
    const int64_t ns =
        std::min(sample.wall_ns, std::max(idle_ns, kMaxObservationNs));
    PythonInGap& thread = device.python[sample.tid];
    if (sample.waits_for_gil) {
      thread.gil_holders.AddGilHolder(sample, ns);
    } else {
      thread.by_site[host_.SiteOf(sample.tid)].Add(sample, context_.names(),
                                                   ns);
    }
  }
}

void IdleGaps::PublishGap(Device& device, const reader::GpuWork& next,
                          bool is_first_launch) {
  const int64_t from_ns = device.busy_until_ns;
  const int64_t to_ns = next.span.start_ns;
  Gap gap = {.next = next,
             .from_ns = from_ns,
             .before_first_launch = is_first_launch,
             .after_migration = device.ran_migration_last};
  gap.profiler_ns = OverheadUntil(to_ns) -
                    device.overhead_before_ns.value_or(OverheadUntil(from_ns));
  if (const format::ApiCall* launch = next.launch) {
    const auto offset_in_gap = [&](int64_t time_ns) {
      return std::clamp(time_ns, from_ns, to_ns) - from_ns;
    };
    gap.host_ns = offset_in_gap(launch->span.end_ns());
    const int64_t before_ns = offset_in_gap(launch->span.start_ns);
    // Clock error can put work before its launch call, in which case OnApiCall
    // has taken no snapshot.
    if (launch->span.start_ns > to_ns) {
      device.before_launch = Snapshot(device, launch->tid, to_ns);
    }
    if (const auto found = device.python.find(launch->tid);
        found != device.python.end()) {
      gap.python = &found->second;
    }
    int64_t remaining_ns = gap.host_ns;
    if (before_ns > 0) {
      gap.call_at_start = device.before_launch.call_at_start;
      int64_t sum_ns = 0;
      for (const auto& [site, ns] : device.before_launch.sites) sum_ns += ns;
      // Clock error can also move a scope's begin slightly into the call. Scale
      // the times down if their sum exceeds host_ns.
      const int64_t whole_ns = std::max(sum_ns, gap.host_ns);
      for (const auto& [site, ns] : device.before_launch.sites) {
        const auto part_ns = static_cast<int64_t>(static_cast<__int128_t>(ns) *
                                                  gap.host_ns / whole_ns);
        if (part_ns > 0) gap.sites.emplace_back(site, part_ns);
        remaining_ns -= part_ns;
      }
    }
    // The rest of the host's time was spent in the launch call itself.
    Site launch_site = host_.launch_site();
    launch_site.call = launch->name;
    if (remaining_ns > 0) gap.sites.emplace_back(launch_site, remaining_ns);
  }
  for (const OnGap& subscriber : subscribers_) subscriber(gap);
}

void IdleGaps::OnGpuWork(const reader::GpuWork& work) {
  const bool is_first_launch =
      work.kernel != nullptr &&
      launched_kernels_.emplace(work.stream_id.device, work.kernel->name)
          .second;
  const auto span = context_.selection().ClippedSpan(work);
  if (!span) return;
  const auto [entry, added] = devices_.try_emplace(work.stream_id.device);
  Device& device = entry->second;
  // A shared GPU is not idle while it runs another process's work, so move the
  // start of the gap to the end of that work. The call that the thread was in
  // at the old start no longer applies.
  if (const SharedGpu* shared = sharing_.Find(work.stream_id.device)) {
    const int64_t unix_ns = context_.UnixTime(span->start_ns);
    const int64_t until_ns = std::min(shared->BusyUntil(unix_ns), unix_ns);
    if (until_ns > context_.UnixTime(device.busy_until_ns)) {
      device.busy_until_ns = span->start_ns - (unix_ns - until_ns);
      device.before_launch.call_at_start.reset();
    }
  }
  // `added` is true for a GPU's first work, and for its first work after
  // recording was stopped or part of the trace is missing. Such work ends no
  // gap.
  if (!added && span->start_ns > device.busy_until_ns &&
      !unknown_.UnknownSince(device.busy_until_ns, work.stream_id.device)) {
    PublishGap(device, work, is_first_launch);
  }
  // Reset the per-gap state.
  device = {
      .busy_until_ns = added ? span->end_ns()
                             : std::max(device.busy_until_ns, span->end_ns()),
      .ran_migration_last = work.kind == format::kMigration};
}

int64_t IdleGaps::OverheadUntil(int64_t time_ns) const {
  if (overhead_until_ns_ <= time_ns) return overhead_ns_;
  return overhead_ns_ - (overhead_until_ns_ - time_ns);
}

void IdleGaps::OnOverhead(const format::Overhead& overhead) {
  const format::Span& span = overhead.span;
  if (!overhead.from_profiling || span.end_ns() <= overhead_until_ns_) return;
  for (auto& [id, device] : devices_) {
    // OverheadUntil() cannot look back past this record once it is added, so
    // for each GPU that is already idle, save the total overhead at the start
    // of its gap.
    if (device.busy_until_ns <= span.start_ns && !device.overhead_before_ns) {
      device.overhead_before_ns = OverheadUntil(device.busy_until_ns);
    }
  }
  overhead_ns_ += span.end_ns() - std::max(span.start_ns, overhead_until_ns_);
  overhead_until_ns_ = span.end_ns();
}

}  // namespace gpuprof::analysis
