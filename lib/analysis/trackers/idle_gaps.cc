#include "analysis/trackers/idle_gaps.h"

#include <algorithm>

namespace gpuprof::analysis {

IdleGaps::IdleGaps(ProcessContext& context)
    : selection_(context.selection()),
      context_(context),
      sharing_(context.Use<GpuSharing>()),
      host_(context.Use<HostTracker>()) {
  host_.Subscribe([this](const HostInterval& stay) { Note(stay); });
}

void IdleGaps::Note(const HostInterval& stay) {
  for (auto& [id, device] : devices_) {
    const int64_t dry_ns = device.busy_until_ns;
    if (stay.to_ns < dry_ns) continue;
    HostActivityInGap& thread = device.threads[stay.tid];
    thread.sites[stay.site] += stay.to_ns - std::max(stay.from_ns, dry_ns);
    if (stay.site.call != format::kNoId && stay.call.start_ns < dry_ns) {
      thread.waited_in = stay;
    }
  }
}

IdleGaps::HostActivityInGap IdleGaps::Snapshot(Device& device, uint32_t tid,
                                               int64_t time_ns) {
  host_.CatchUp(tid, time_ns);
  HostActivityInGap own = device.threads[tid];
  if (!host_.has_loader() || !own.sites.contains(Site())) return own;
  // A thread in no scope is taken to have waited for one that loaded data.
  host_.CatchUpAll(time_ns);
  std::pair<int64_t, format::NameId> most = {0, format::kNoId};
  for (const auto& [other, theirs] : device.threads) {
    for (const auto& [site, ns] : theirs.sites) {
      if (other != tid && site.loads_data) {
        most = std::max(most, {ns, site.scope});
      }
    }
  }
  const int64_t ns = std::min(most.first, own.sites[Site()]);
  if (ns == 0) return own;
  own.sites[Site()] -= ns;
  own.sites[{.scope = most.second, .loads_data = true}] += ns;
  return own;
}

void IdleGaps::OnApiCall(const format::ApiCall& call,
                         absl::Span<const reader::LaunchedWork> launched) {
  for (const reader::LaunchedWork& work : launched) {
    const auto found = devices_.find(work.device);
    if (found == devices_.end()) continue;
    Device& device = found->second;
    if (call.span.start_ns > device.busy_until_ns &&
        work.start_ns >= call.span.start_ns &&
        work.start_ns < device.next_start_ns) {
      device.next_start_ns = work.start_ns;
      device.before_launch = Snapshot(device, call.tid, call.span.start_ns);
    }
  }
}

void IdleGaps::Dispatch(Device& device, const reader::GpuWork& next,
                        bool is_first_launch) {
  const int64_t from_ns = device.busy_until_ns;
  const int64_t to_ns = next.span.start_ns;
  Gap gap = {.next = next,
             .from_ns = from_ns,
             .before_first_launch = is_first_launch,
             .after_migration = device.migrated_last};
  gap.profiler_ns = OverheadUntil(to_ns) -
                    device.overhead_before_ns.value_or(OverheadUntil(from_ns));
  if (const format::ApiCall* launch = next.launch) {
    const auto within = [&](int64_t time_ns) {
      return std::clamp(time_ns, from_ns, to_ns) - from_ns;
    };
    gap.host_ns = within(launch->span.end_ns());
    const int64_t before_ns = within(launch->span.start_ns);
    // A clock's error can put work before its launch.
    if (launch->span.start_ns > to_ns) {
      device.before_launch = Snapshot(device, launch->tid, to_ns);
    }
    int64_t left_ns = gap.host_ns;
    if (before_ns > 0) {
      gap.waited_in = device.before_launch.waited_in;
      int64_t sum_ns = 0;
      for (const auto& [site, ns] : device.before_launch.sites) sum_ns += ns;
      // It can also move a scope's begin a little into the call.
      const int64_t whole_ns = std::max(sum_ns, gap.host_ns);
      for (const auto& [site, ns] : device.before_launch.sites) {
        const auto part_ns = static_cast<int64_t>(static_cast<__int128_t>(ns) *
                                                  gap.host_ns / whole_ns);
        if (part_ns > 0) gap.sites.emplace_back(site, part_ns);
        left_ns -= part_ns;
      }
    }
    Site launching = host_.launch_site();
    launching.call = launch->name;
    if (left_ns > 0) gap.sites.emplace_back(launching, left_ns);
  }
  for (const OnGap& subscriber : subscribers_) subscriber(gap);
}

void IdleGaps::OnGpuWork(const reader::GpuWork& work) {
  const bool is_first_launch =
      work.kernel != nullptr &&
      launched_kernels_.emplace(work.place.device, work.kernel->name).second;
  const std::optional<format::Span> span = selection_.PartOf(work);
  if (!span) return;
  const auto [entry, added] = devices_.try_emplace(work.place.device);
  Device& device = entry->second;
  // A shared GPU is not idle while it runs another process's work.
  if (const SharedGpu* shared = sharing_.Find(work.place.device)) {
    const int64_t unix_ns = context_.UnixTime(span->start_ns);
    const int64_t until_ns = std::min(shared->BusyUntil(unix_ns), unix_ns);
    if (until_ns > context_.UnixTime(device.busy_until_ns)) {
      device.busy_until_ns = span->start_ns - (unix_ns - until_ns);
      device.before_launch.waited_in.reset();
    }
  }
  if (!added && span->start_ns > device.busy_until_ns &&
      !unknown_.Since(device.busy_until_ns, work.place.device)) {
    Dispatch(device, work, is_first_launch);
  }
  device = {
      .busy_until_ns = added ? span->end_ns()
                             : std::max(device.busy_until_ns, span->end_ns()),
      .migrated_last = work.kind == reader::GpuWork::kMigration};
}

int64_t IdleGaps::OverheadUntil(int64_t time_ns) const {
  return overhead_until_ns_ > time_ns
             ? overhead_ns_ - (overhead_until_ns_ - time_ns)
             : overhead_ns_;
}

void IdleGaps::OnOverhead(const format::Overhead& overhead) {
  const format::Span& span = overhead.span;
  if (!overhead.from_profiling || span.end_ns() <= overhead_until_ns_) return;
  for (auto& [id, device] : devices_) {
    if (device.busy_until_ns <= span.start_ns && !device.overhead_before_ns) {
      device.overhead_before_ns = OverheadUntil(device.busy_until_ns);
    }
  }
  overhead_ns_ += span.end_ns() - std::max(span.start_ns, overhead_until_ns_);
  overhead_until_ns_ = span.end_ns();
}

}  // namespace gpuprof::analysis
