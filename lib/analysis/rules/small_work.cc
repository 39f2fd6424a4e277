// The findings tiny-kernels and small-copies: kernels and copies so small that
// most of their cost is fixed overhead. Each costs its exclusive time, in which
// nothing else ran on its GPU, plus the short gap before it, if that gap is
// only the GPU's delay between two queued operations (under kBackToBackNs). The
// cost is attributed to the site (scope and PyTorch operator) that launched it.
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/names/call_kind.h"
#include "analysis/rules/all.h"
#include "analysis/rules/exclusive_time.h"
#include "analysis/trackers/idle_gaps.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

constexpr int64_t kTinyKernelNs = 10'000;
constexpr uint64_t kSmallCopyBytes = uint64_t{64} << 10;
// Fewer kernels or copies than this give no finding.
constexpr uint64_t kMinSmallWork = 50;

class SmallWorkRule final : public Rule {
 public:
  explicit SmallWorkRule(ProcessContext& context)
      : Rule(context), host_(context.Use<HostTracker>()) {
    // A gap, in which the GPU was idle, is delivered just before the work that
    // ends it. `host_ns` is the part of it before that work was launched.
    context.Use<IdleGaps>().Subscribe([this](const Gap& gap) {
      if (gap.host_ns == 0 && gap.ns() < kBackToBackNs) gap_ns_ = gap.ns();
    });
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    const int64_t gap_ns = std::exchange(gap_ns_, 0);
    if (!Wants(work)) return;
    Tally* tally = nullptr;
    if (work.kind == format::kCompute &&
        work.span.duration_ns < kTinyKernelNs) {
      tally = &kernels_;
      const bool in_graph =
          work.launch != nullptr &&
          KindOfCall(names()[work.launch->name]) == CallKind::kGraphLaunch;
      in_graphs_ += in_graph ? 1 : 0;
    } else if (work.copy != nullptr && work.kind != format::kMigration &&
               format::IsCopy(work.copy->kind) && work.copy->bytes_known() &&
               work.copy->bytes < kSmallCopyBytes) {
      tally = &copies_;
      copies_.bytes += work.copy->bytes;
    }
    // Other work costs nothing here, but can overlap small work. For small
    // work, count it and its gap now; the callback adds the exclusive time
    // later, with a count of 0.
    if (tally == nullptr) return exclusive_.Add(work, nullptr);
    const Site site = host_.launch_site();
    tally->Add(site, gap_ns);
    exclusive_.Add(work,
                   [tally, site](int64_t ns) { tally->Add(site, ns, 0); });
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    exclusive_.Finish();
  }

  void Merge(SmallWorkRule& later) {
    kernels_ += later.kernels_;
    copies_ += later.copies_;
    in_graphs_ += later.in_graphs_;
  }

  std::vector<Finding> Finish() override {
    const auto describe_cost = [](const Tally& tally) {
      return absl::StrCat(" ran alone on the GPU for ", Time(tally.cost_ns),
                          ", including the gap before each.");
    };
    std::vector<Finding> findings;
    if (kernels_.count >= kMinSmallWork) {
      findings.push_back(
          {"tiny-kernels", kernels_,
           absl::StrCat(
               Counted(kernels_.count, "", "kernels shorter than 10 us"),
               describe_cost(kernels_)),
           2 * in_graphs_ > kernels_.count
               ? "Fuse the kernels; most are already in a CUDA graph."
               : "Fuse the kernels (in PyTorch, with torch.compile or a fused "
                 "optimizer), or replay them as a CUDA graph."});
    }
    if (copies_.count >= kMinSmallWork) {
      findings.push_back({"small-copies", copies_,
                          absl::StrCat(Counted(copies_.count, "", "copies of "),
                                       Size(copies_.bytes / copies_.count),
                                       " on average", describe_cost(copies_)),
                          "Batch them into fewer, larger copies, or keep the "
                          "values on the GPU."});
    }
    return findings;
  }

 private:
  const HostTracker& host_;
  // The gap before the next work, if that work was already queued. A gap that
  // is due to a late launch belongs to starvation.cc.
  int64_t gap_ns_ = 0;
  ExclusiveTime exclusive_;
  Tally kernels_;
  Tally copies_;
  uint64_t in_graphs_ = 0;  // Tiny kernels that a CUDA graph launched.
};

}  // namespace

const RuleKind kSmallWorkRule = {FactoryOf<SmallWorkRule>(),
                                 /*explains_idle_time=*/true};

}  // namespace gpuprof::analysis
