// The findings on unified memory: unified-memory-faults for pages that migrate
// on demand, and unified-memory-thrashing for pages that migrate back and
// forth. Prefetches that the program requested do not count.
//
// A migration costs its own duration, plus the GPU's idle time just before it
// if GapCauses attributes that time to page fault handling. The cost is
// attributed to a site: the scope and PyTorch operator that launched the GPU's
// latest kernel.
#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/rules/gap_causes.h"
#include "analysis/trackers/migrations.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

class PagingRule final : public Rule {
 public:
  explicit PagingRule(ProcessContext& context)
      : Rule(context),
        host_(context.Use<HostTracker>()),
        migrations_(context.Use<Migrations>()),
        call_kinds_(context.names(), KindOfCall) {
    // IdleGaps delivers a gap, an interval in which a GPU was idle, just before
    // the work that ends it. So OnGpuWork() finds that work's own gap in
    // `gap_ns_`.
    context.Use<IdleGaps>().Subscribe([this](const Gap& gap) {
      if (gap.next.kind == format::kMigration) {
        gap_ns_ = GapCauses(gap, call_kinds_).paging_ns;
      }
    });
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.kernel != nullptr) {
      last_sites_[work.stream_id.device] = host_.launch_site();
    }
    // Consume `gap_ns_` even if this work is skipped. kCauseUser marks a
    // prefetch that the program requested.
    const int64_t cost_ns = work.span.duration_ns + std::exchange(gap_ns_, 0);
    if (work.kind != format::kMigration || !Wants(work) ||
        work.copy->cause == format::kCauseUser) {
      return;
    }
    // A migration is thrashing if most of its bytes have gone to the same
    // destination before.
    Tally& tally = 2 * migrations_.repeated_bytes() > work.copy->bytes
                       ? thrashing_
                       : on_demand_;
    tally.Add(last_sites_[work.stream_id.device], cost_ns);
    tally.bytes += work.copy->bytes;
  }

  void OnPageEvent(const format::PageEvent& event) override {
    if (!WantsTime(event.span.start_ns)) return;
    if (event.kind == format::PageEventKind::kThrashing) ++thrashing_events_;
    if (event.kind == format::PageEventKind::kGpuFault &&
        WantsDevice(event.device)) {
      fault_ns_ += event.span.duration_ns;
    }
  }

  void Merge(PagingRule& later) {
    thrashing_ += later.thrashing_;
    on_demand_ += later.on_demand_;
    fault_ns_ += later.fault_ns_;
    thrashing_events_ += later.thrashing_events_;
  }

  std::vector<Finding> Finish() override {
    // A GPU page fault lasts until its pages have arrived. So if the faults
    // took longer than the migrations, the cost is the fault time, split
    // between the two findings in the ratio of their migration times.
    const WideInt migration_ns = thrashing_.cost_ns + on_demand_.cost_ns;
    if (migration_ns > 0 && fault_ns_ > migration_ns) {
      thrashing_.cost_ns =
          static_cast<int64_t>(static_cast<__int128_t>(fault_ns_) *
                               thrashing_.cost_ns / migration_ns);
      on_demand_.cost_ns = fault_ns_ - thrashing_.cost_ns;
    }
    const std::string evidence = absl::StrCat(
        Counted(thrashing_.count, "migration", "migrations"), " moved ",
        Size(thrashing_.bytes),
        " of unified memory back to a previous location.",
        thrashing_events_ == 0
            ? ""
            : absl::StrCat(" The driver detected thrashing ",
                           Counted(thrashing_events_, "time", "times"), "."));
    // Thrashing that the driver reported is always shown. A finding with a
    // count of zero would be dropped, so raise the count, and set the finding's
    // last field, `always_shown`.
    thrashing_.count = std::max(thrashing_.count, thrashing_events_);
    return {{"unified-memory-thrashing", thrashing_, evidence,
             "Access each page from one processor at a time. Use cudaMemAdvise "
             "(read mostly, or a preferred location) and cudaMemPrefetchAsync, "
             "or explicit copies.",
             thrashing_events_ > 0},
            {"unified-memory-faults", on_demand_,
             absl::StrCat(Counted(on_demand_.count, "migration", "migrations"),
                          " moved ", Size(on_demand_.bytes),
                          " of unified memory on demand, after page faults."),
             "Prefetch the memory in one piece with cudaMemPrefetchAsync."}};
  }

 private:
  const HostTracker& host_;
  const Migrations& migrations_;
  NameCache<CallKind> call_kinds_;
  // The launch site of each GPU's latest kernel. A migration has no launch
  // call, so it is attributed to that site.
  std::map<uint32_t, Site> last_sites_;
  // Fault handling time in the gap before the next migration.
  int64_t gap_ns_ = 0;
  Tally on_demand_;  // Migrations that are not thrashing.
  Tally thrashing_;  // Migrations that are thrashing.
  WideInt fault_ns_ = 0;
  uint64_t thrashing_events_ = 0;  // Thrashing that the driver reported.
};

}  // namespace

const RuleKind kPagingRule = {FactoryOf<PagingRule>(),
                              /*explains_idle_time=*/true};

}  // namespace gpuprof::analysis
