// Splits a gap, an interval in which a GPU was idle, by cause. The time until
// the next launch is classified by what the launching thread was in: a data
// loader, kernel loading, an allocation or other host work. The profiler's
// overhead is then removed, and the time due to page faults or to a blocked
// host is separated out. A "site" is where the thread was: its scope, operator
// and CUDA call.
#include "analysis/rules/gap_causes.h"

#include <algorithm>
#include <cmath>

namespace gpuprof::analysis {
namespace {

// A gap shorter than this before a unified-memory migration counts as page
// fault handling. The driver takes less than this from one page fault to the
// next.
constexpr int64_t kMaxFaultGapNs = 1'000'000;
// Replaces kMaxFaultGapNs for a gap between two migrations. It is longer,
// because the host may be working through the pages that it has just faulted
// in.
constexpr int64_t kMaxMigrationGapNs = 10'000'000;
// A launch call takes microseconds, unless it has to load its kernel first.
constexpr int64_t kMinLazyLoadNs = 1'000'000;

// Whether `site` is in the call that ends the gap, and that call is a kernel's
// first launch and slow enough to have loaded the kernel lazily.
bool IsLazyLoad(const Gap& gap, const Site& site) {
  const format::ApiCall* launch = gap.next.launch;
  return gap.before_first_launch && launch != nullptr &&
         launch->span.duration_ns >= kMinLazyLoadNs &&
         site.call == launch->name;
}

// Subtracts up to `ns` in total from `sites`, in proportion to their times.
// Returns the amount subtracted.
int64_t Subtract(GapCauses::Sites& sites, int64_t ns) {
  const int64_t before_ns = SumNs(sites);
  if (ns <= 0 || before_ns == 0) return 0;
  const double kept = 1 - static_cast<double>(std::min(ns, before_ns)) /
                              static_cast<double>(before_ns);
  for (auto& [site, site_ns] : sites) {
    site_ns = std::llround(static_cast<double>(site_ns) * kept);
  }
  return before_ns - SumNs(sites);
}

// Whether such a call can block the host until the GPU has finished its queued
// work. An asynchronous copy can if its memory is pageable.
bool MayBlockHost(CallKind kind) {
  return kind == CallKind::kSync || kind == CallKind::kBlockingCopy ||
         kind == CallKind::kAsyncCopy || kind == CallKind::kBlockingMemset ||
         kind == CallKind::kOpenClCopy;
}

}  // namespace

int64_t SumNs(const GapCauses::Sites& sites) {
  int64_t sum_ns = 0;
  for (const auto& [site, ns] : sites) sum_ns += ns;
  return sum_ns;
}

GapCauses::Sites& GapCauses::CauseAt(const Gap& gap, const Site& site,
                                     CallKind kind) {
  if (site.is_paused) return paused;
  if (site.loads_data) return data_loading;
  if (kind == CallKind::kLoadCode || IsLazyLoad(gap, site)) return code_loading;
  const bool allocates = kind == CallKind::kAllocate || kind == CallKind::kFree;
  return allocates && !is_long ? allocating : host_work;
}

GapCauses::GapCauses(const Gap& gap, NameCache<CallKind>& kinds)
    : is_long(gap.ns() - gap.profiler_ns >= kLongGapNs) {
  const auto kind_at = [&](const Site& site) {
    return site.call == format::kNoId ? CallKind::kOther : kinds[site.call];
  };
  // `gap.sites` covers the gap until the next work's launch call returned,
  // which is `gap.host_ns`. Give each site's time to the first cause that
  // applies. In a long gap, allocation time goes to `host_work`, because the
  // finding gpu-gaps (starvation.cc) reports such a gap from that member.
  for (const auto& entry : gap.sites) {
    CauseAt(gap, entry.first, kind_at(entry.first)).push_back(entry);
  }
  unexplained_ns = gap.ns() - gap.host_ns;
  // A launch is late if its call returned after the GPU had gone idle. If the
  // work started within kBackToBackNs (the normal delay between two queued
  // operations) of a late launch, the rest of the gap is launch latency. Charge
  // it to the late launch as well. If the launch had come in time, earlier GPU
  // work would have hidden that latency.
  if (gap.host_ns > 0 && unexplained_ns <= kBackToBackNs &&
      !gap.sites.empty()) {
    const Site& launch_site = gap.sites.back().first;
    (IsLazyLoad(gap, launch_site) ? code_loading : host_work)
        .emplace_back(launch_site, std::exchange(unexplained_ns, 0));
  }
  // The profiler's overhead is not the program's fault, so remove it.
  int64_t profiler_ns = gap.profiler_ns;
  for (Sites* sites : {&host_work, &allocating, &code_loading}) {
    profiler_ns -= Subtract(*sites, profiler_ns);
  }
  unexplained_ns -= std::clamp<int64_t>(profiler_ns, 0, unexplained_ns);
  if (gap.python != nullptr) {
    gil_wait_ns =
        Subtract(host_work, std::llround(gap.python->gil_holders.total_ns()));
  }
  // A migration has no launch call, so the gap before it is still unexplained.
  // If the gap is short, the driver was handling the page fault.
  if (gap.next.kind == format::kMigration &&
      gap.ns() < (gap.after_migration ? kMaxMigrationGapNs : kMaxFaultGapNs)) {
    paging_ns = std::exchange(unexplained_ns, 0);
  }
  // If the host was blocked in a call when the GPU went idle, it could instead
  // have used that time for the host work that it did during the gap. So move
  // time from `host_work` to `serialized_ns`: at most the time from the start
  // of the call to the start of the gap.
  if (gap.call_at_start && MayBlockHost(kind_at(gap.call_at_start->site))) {
    serialized_ns =
        Subtract(host_work, gap.from_ns - gap.call_at_start->call.start_ns);
  }
}

}  // namespace gpuprof::analysis
