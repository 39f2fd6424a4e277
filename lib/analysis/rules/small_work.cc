// Kernels and copies so small that starting them is most of their cost.
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/names/call_kind.h"
#include "analysis/rules/all.h"
#include "analysis/rules/time_alone.h"
#include "analysis/trackers/idle_gaps.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

constexpr int64_t kTinyKernelNs = 10'000;
constexpr uint64_t kSmallCopyBytes = uint64_t{64} << 10;
constexpr uint64_t kMany = 50;

class SmallWorkRule final : public Rule {
 public:
  explicit SmallWorkRule(ProcessContext& context)
      : Rule(context), host_(context.Use<HostTracker>()) {
    context.Use<IdleGaps>().Subscribe([this](const Gap& gap) {
      if (gap.host_ns == 0 && gap.ns() < kBackToBackNs) gap_ns_ = gap.ns();
    });
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    const int64_t gap_ns = std::exchange(gap_ns_, 0);
    if (!Wants(work)) return;
    Tally* tally = nullptr;
    if (work.kind == reader::GpuWork::kCompute &&
        work.span.duration_ns < kTinyKernelNs) {
      tally = &kernels_;
      const bool in_graph =
          work.launch != nullptr &&
          KindOfCall(names()[work.launch->name]) == CallKind::kGraphLaunch;
      in_graphs_ += in_graph ? 1 : 0;
    } else if (work.copy != nullptr &&
               work.kind != reader::GpuWork::kMigration &&
               format::IsCopy(work.copy->kind) && work.copy->bytes_known() &&
               work.copy->bytes < kSmallCopyBytes) {
      tally = &copies_;
      copies_.bytes += work.copy->bytes;
    }
    if (tally == nullptr) return alone_.Add(work, nullptr);
    const Site site = host_.launch_site();
    tally->Add(site, gap_ns);
    alone_.Add(work, [tally, site](int64_t ns) { tally->Add(site, ns, 0); });
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    alone_.Finish();
  }

  void Merge(SmallWorkRule& later) {
    kernels_ += later.kernels_;
    copies_ += later.copies_;
    in_graphs_ += later.in_graphs_;
  }

  std::vector<Finding> Finish() override {
    const auto took = [](const Tally& tally) {
      return absl::StrCat(" had the GPU to themselves for ",
                          Time(tally.cost_ns),
                          ", with its pauses to start them.");
    };
    std::vector<Finding> findings;
    if (kernels_.count >= kMany) {
      findings.push_back(
          {"tiny-kernels", kernels_,
           absl::StrCat(Counted(kernels_.count, "", "kernels of under 10 us"),
                        took(kernels_)),
           2 * in_graphs_ > kernels_.count
               ? "Fuse them; most are in a CUDA graph already."
               : "Fuse them (in PyTorch, with torch.compile or a fused "
                 "optimizer), or replay them as a CUDA graph."});
    }
    if (copies_.count >= kMany) {
      findings.push_back({"small-copies", copies_,
                          absl::StrCat(Counted(copies_.count, "", "copies of "),
                                       Size(copies_.bytes / copies_.count),
                                       " on average", took(copies_)),
                          "Gather them into fewer, larger copies, or keep the "
                          "values on the GPU."});
    }
    return findings;
  }

 private:
  const HostTracker& host_;
  int64_t gap_ns_ = 0;  // Before the work that is being told.
  TimeAlone alone_;
  Tally kernels_;
  Tally copies_;
  uint64_t in_graphs_ = 0;
};

}  // namespace

const RuleKind kSmallWorkRule = {FactoryOf<SmallWorkRule>(),
                                 /*explains_idle_time=*/true};

}  // namespace gpuprof::analysis
