// A GPU that stands still while memory is allocated or freed.
#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/rules/gap_causes.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

constexpr uint64_t kMinRounds = 5;

// The part of `all_ns` that is not start-up. Slow rounds are start-up unless
// they recur in the second half of the loop.
WideInt CostOfLoop(const std::vector<WideInt>& rounds, WideInt all_ns) {
  std::vector<WideInt> sorted = rounds;
  absl::c_sort(sorted);
  const WideInt usual_ns = 2 * sorted[sorted.size() / 2];
  const auto half = rounds.begin() + std::ssize(rounds) / 2;
  const auto is_slow = [usual_ns](WideInt ns) { return ns > usual_ns; };
  if (std::none_of(half, rounds.end(), is_slow) ||
      absl::c_count_if(rounds, is_slow) < 3) {
    return std::min(all_ns, usual_ns * std::ssize(rounds));
  }
  const WideInt slowest_ns = *std::max_element(half, rounds.end());
  for (const WideInt ns : rounds) {
    all_ns -= std::max<WideInt>(ns - 2 * slowest_ns, 0);
  }
  return all_ns;
}

class AllocationsRule final : public Rule {
 public:
  explicit AllocationsRule(ProcessContext& context)
      : Rule(context), kinds_(context.names(), KindOfCall) {
    context.Use<IdleGaps>().Subscribe([this](const Gap& gap) {
      const GapCauses causes(gap, kinds_);
      if (!causes.allocating.empty()) ++once_.count;
      for (const auto& [site, ns] : causes.allocating) once_.Add(site, ns, 0);
    });
  }

  // A round ends when memory has been used and freed, and more is asked for.
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override {
    if (!WantsTime(call.span.start_ns)) return;
    const CallKind kind = kinds_[call.name];
    used_ |= allocated_ && !launched.empty();
    freed_ |= allocated_ && kind == CallKind::kFree;
    if (kind != CallKind::kAllocate) return;
    allocated_ = true;
    if (!used_ || !freed_) return;
    used_ = freed_ = false;
    rounds_.push_back(once_.cost_ns -
                      std::exchange(counted_ns_, once_.cost_ns));
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    if (rounds_.size() < kMinRounds) return;
    looped_ = once_;
    looped_.count = rounds_.size();
    looped_.cost_ns = CostOfLoop(rounds_, once_.cost_ns);
    once_.cost_ns -= looped_.cost_ns;
  }

  void Merge(AllocationsRule& later) {
    looped_ += later.looped_;
    once_ += later.once_;
  }

  std::vector<Finding> Finish() override {
    return {
        {"allocation-in-loop", looped_,
         absl::StrCat("Memory was used, freed and allocated again ",
                      Counted(looped_.count, "time", "times"),
                      ", and the GPU was idle for ", Time(looped_.cost_ns),
                      " in those calls."),
         "Allocate once, before the loop, or use cudaMallocAsync, which keeps "
         "a pool. In PyTorch, do not call empty_cache() in the loop."},
        {"slow-allocation", once_,
         absl::StrCat(
             "The GPU was idle for ", Time(once_.cost_ns),
             " while the host allocated or freed memory, in no regular loop."),
         "If this is start-up, leave it out with --from. Otherwise allocate "
         "ahead, and keep pinned memory, which is slow to get."}};
  }

 private:
  NameCache<CallKind> kinds_;
  bool allocated_ = false;
  bool used_ = false;
  bool freed_ = false;
  std::vector<WideInt> rounds_;  // The idle time of each.
  WideInt counted_ns_ = 0;       // Their sum.
  Tally once_;
  Tally looped_;
};

}  // namespace

const RuleKind kAllocationsRule = {FactoryOf<AllocationsRule>(),
                                   /*explains_idle_time=*/true};

}  // namespace gpuprof::analysis
