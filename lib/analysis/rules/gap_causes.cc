#include "analysis/rules/gap_causes.h"

#include <algorithm>
#include <cmath>

namespace gpuprof::analysis {
namespace {

// Longer than the driver takes from one page fault to the next.
constexpr int64_t kPagingGapNs = 1'000'000;
// The same between two migrations, where the host works through the pages.
constexpr int64_t kHostPagingGapNs = 10'000'000;
// A launch takes microseconds, unless it has to load its kernel first.
constexpr int64_t kLoadingLaunchNs = 1'000'000;

bool IsLaunchThatLoads(const Gap& gap, const Site& site) {
  const format::ApiCall* launch = gap.next.launch;
  return gap.before_first_launch && launch != nullptr &&
         launch->span.duration_ns >= kLoadingLaunchNs &&
         site.call == launch->name;
}

// Takes up to `ns` from the sites, each in proportion, and returns how much.
int64_t TakeFrom(GapCauses::Sites& sites, int64_t ns) {
  const int64_t before_ns = Sum(sites);
  if (ns <= 0 || before_ns == 0) return 0;
  const double kept = 1 - static_cast<double>(std::min(ns, before_ns)) /
                              static_cast<double>(before_ns);
  for (auto& [site, site_ns] : sites) {
    site_ns = std::llround(static_cast<double>(site_ns) * kept);
  }
  return before_ns - Sum(sites);
}

bool MayDrainGpu(CallKind kind) {
  return kind == CallKind::kSync || kind == CallKind::kBlockingCopy ||
         kind == CallKind::kAsyncCopy || kind == CallKind::kBlockingMemset ||
         kind == CallKind::kOpenClCopy;
}

}  // namespace

int64_t Sum(const GapCauses::Sites& sites) {
  int64_t sum_ns = 0;
  for (const auto& [site, ns] : sites) sum_ns += ns;
  return sum_ns;
}

GapCauses::GapCauses(const Gap& gap, NameCache<CallKind>& kinds)
    : is_long(gap.ns() - gap.profiler_ns >= kLongGapNs) {
  const auto kind_at = [&](const Site& site) {
    return site.call == format::kNoId ? CallKind::kOther : kinds[site.call];
  };
  for (const auto& entry : gap.sites) {
    const CallKind kind = kind_at(entry.first);
    const bool allocates =
        !is_long && (kind == CallKind::kAllocate || kind == CallKind::kFree);
    const bool loads_code =
        kind == CallKind::kLoadCode || IsLaunchThatLoads(gap, entry.first);
    (entry.first.loads_data ? loading
     : loads_code           ? loading_code
     : allocates            ? allocating
                            : on_host)
        .push_back(entry);
  }
  unexplained_ns = gap.ns() - gap.host_ns;
  // Had the launch come in time, its way to the GPU would have been hidden too.
  if (gap.host_ns > 0 && unexplained_ns <= kBackToBackNs &&
      !gap.sites.empty()) {
    const Site& launching = gap.sites.back().first;
    (IsLaunchThatLoads(gap, launching) ? loading_code : on_host)
        .emplace_back(launching, std::exchange(unexplained_ns, 0));
  }
  int64_t profiler_ns = gap.profiler_ns;
  for (Sites* sites : {&on_host, &allocating, &loading_code}) {
    profiler_ns -= TakeFrom(*sites, profiler_ns);
  }
  unexplained_ns -= std::clamp<int64_t>(profiler_ns, 0, unexplained_ns);
  if (gap.next.kind == reader::GpuWork::kMigration &&
      gap.ns() < (gap.after_migration ? kHostPagingGapNs : kPagingGapNs)) {
    paging_ns = std::exchange(unexplained_ns, 0);
  }
  if (!gap.waited_in) return;
  if (MayDrainGpu(kind_at(gap.waited_in->site))) {
    drained_ns = TakeFrom(on_host, gap.from_ns - gap.waited_in->call.start_ns);
  }
}

}  // namespace gpuprof::analysis
