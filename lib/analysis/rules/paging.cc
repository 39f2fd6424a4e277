// Unified memory that moves on demand, or back and forth.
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
        kinds_(context.names(), KindOfCall) {
    context.Use<IdleGaps>().Subscribe([this](const Gap& gap) {
      if (gap.next.kind == reader::GpuWork::kMigration) {
        gap_ns_ = GapCauses(gap, kinds_).paging_ns;
      }
    });
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.kernel != nullptr) {
      latest_kernels_[work.place.device] = host_.launch_site();
    }
    const int64_t cost_ns = work.span.duration_ns + std::exchange(gap_ns_, 0);
    if (work.kind != reader::GpuWork::kMigration || !Wants(work) ||
        work.copy->cause == format::kMovedForTheUser) {
      return;
    }
    Tally& tally = 2 * migrations_.repeated_bytes() > work.copy->bytes
                       ? repeats_
                       : firsts_;
    tally.Add(latest_kernels_[work.place.device], cost_ns);
    tally.bytes += work.copy->bytes;
  }

  void OnPageEvent(const format::PageEvent& event) override {
    if (!WantsTime(event.span.start_ns)) return;
    if (event.kind == format::PageEventKind::kThrashing) ++noticed_;
    if (event.kind == format::PageEventKind::kGpuFault &&
        WantsDevice(event.device)) {
      fault_ns_ += event.span.duration_ns;
    }
  }

  void Merge(PagingRule& later) {
    repeats_ += later.repeats_;
    firsts_ += later.firsts_;
    fault_ns_ += later.fault_ns_;
    noticed_ += later.noticed_;
  }

  std::vector<Finding> Finish() override {
    // A fault lasts until its pages have come, so it is the better measure.
    const WideInt moving_ns = repeats_.cost_ns + firsts_.cost_ns;
    if (moving_ns > 0 && fault_ns_ > moving_ns) {
      repeats_.cost_ns = static_cast<int64_t>(
          static_cast<__int128_t>(fault_ns_) * repeats_.cost_ns / moving_ns);
      firsts_.cost_ns = fault_ns_ - repeats_.cost_ns;
    }
    const std::string evidence = absl::StrCat(
        Counted(repeats_.count, "migration", "migrations"), " moved ",
        Size(repeats_.bytes), " of unified memory back to where it had been.",
        noticed_ == 0 ? ""
                      : absl::StrCat(" The driver noticed thrashing ",
                                     Counted(noticed_, "time", "times"), "."));
    repeats_.count = std::max(repeats_.count, noticed_);
    return {{"unified-memory-thrashing", repeats_, evidence,
             "Touch each page from one side at a time. Use cudaMemAdvise (read "
             "mostly, or a preferred location) and cudaMemPrefetchAsync, or "
             "explicit copies.",
             noticed_ > 0},
            {"unified-memory-faults", firsts_,
             absl::StrCat(Counted(firsts_.count, "migration", "migrations"),
                          " moved ", Size(firsts_.bytes),
                          " of unified memory only when it was touched."),
             "Move it beforehand, in one piece, with cudaMemPrefetchAsync."}};
  }

 private:
  const HostTracker& host_;
  const Migrations& migrations_;
  NameCache<CallKind> kinds_;
  // A migration has no launch, so it goes to the GPU's latest kernel's.
  std::map<uint32_t, Site> latest_kernels_;
  int64_t gap_ns_ = 0;  // Before the work that is being told.
  Tally firsts_;
  Tally repeats_;
  WideInt fault_ns_ = 0;
  uint64_t noticed_ = 0;
};

}  // namespace

const RuleKind kPagingRule = {FactoryOf<PagingRule>(),
                              /*explains_idle_time=*/true};

}  // namespace gpuprof::analysis
