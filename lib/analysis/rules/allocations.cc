// The findings allocation-in-loop and slow-allocation: a GPU is idle while the
// host is in calls such as cudaMalloc and cudaFree.
//
// The rule sums that idle time by site (the scope, PyTorch operator and CUDA
// call that a host thread was in). It also looks for iterations of allocating,
// launching work and freeing. If there are at least kMinIterations, their
// recurring idle time is reported as allocation-in-loop. The remaining idle
// time, typically start-up, is reported as slow-allocation.
#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/rules/gap_causes.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// With fewer allocate-use-free iterations, the allocations are not a loop.
constexpr uint64_t kMinIterations = 5;

// Returns the part of the idle time `total_ns` that is due to the loop and not
// to start-up. `iterations` holds each iteration's idle time, and an iteration
// is slow if its idle time is over twice the median.
//
// If fewer than three iterations are slow, or all slow ones are in the first
// half, they are start-up: result = min(total_ns, 2 x median x iterations).
// Otherwise they recur and belong to the loop. Each iteration then counts for
// at most twice the slowest iteration of the second half, the steady state.
WideInt LoopCost(const std::vector<WideInt>& iterations, WideInt total_ns) {
  std::vector<WideInt> sorted = iterations;
  absl::c_sort(sorted);
  const WideInt threshold_ns = 2 * sorted[sorted.size() / 2];
  const auto middle = iterations.begin() + std::ssize(iterations) / 2;
  const auto is_slow = [threshold_ns](WideInt ns) { return ns > threshold_ns; };
  if (std::none_of(middle, iterations.end(), is_slow) ||
      absl::c_count_if(iterations, is_slow) < 3) {
    return std::min(total_ns, threshold_ns * std::ssize(iterations));
  }
  const WideInt slowest_ns = *std::max_element(middle, iterations.end());
  for (const WideInt ns : iterations) {
    total_ns -= std::max<WideInt>(ns - 2 * slowest_ns, 0);
  }
  return total_ns;
}

class AllocationsRule final : public Rule {
 public:
  explicit AllocationsRule(ProcessContext& context)
      : Rule(context), call_kinds_(context.names(), KindOfCall) {
    context.Use<IdleGaps>().Subscribe([this](const Gap& gap) {
      // A gap is an interval in which a GPU was idle. Count each gap once,
      // however many sites share its time in allocation calls: the 0 tells
      // Tally::Add() to add the time without raising the count.
      const GapCauses causes(gap, call_kinds_);
      if (!causes.allocating.empty()) ++other_.count;
      for (const auto& [site, ns] : causes.allocating) other_.Add(site, ns, 0);
    });
  }

  // An iteration ends at an allocation, if GPU work was launched and memory was
  // freed since the previous iteration.
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override {
    if (!WantsTime(call.span.start_ns)) return;
    const CallKind kind = call_kinds_[call.name];
    has_launched_ |= has_allocated_ && !launched.empty();
    has_freed_ |= has_allocated_ && kind == CallKind::kFree;
    if (kind != CallKind::kAllocate) return;
    has_allocated_ = true;
    if (!has_launched_ || !has_freed_) return;
    has_launched_ = has_freed_ = false;
    // The iteration's idle time is what `other_` has gained since the previous
    // iteration.
    iterations_.push_back(other_.cost_ns -
                          std::exchange(counted_ns_, other_.cost_ns));
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    if (iterations_.size() < kMinIterations) return;
    in_loop_ = other_;
    in_loop_.count = iterations_.size();
    in_loop_.cost_ns = LoopCost(iterations_, other_.cost_ns);
    other_.cost_ns -= in_loop_.cost_ns;
  }

  void Merge(AllocationsRule& later) {
    in_loop_ += later.in_loop_;
    other_ += later.other_;
  }

  std::vector<Finding> Finish() override {
    return {
        {"allocation-in-loop", in_loop_,
         absl::StrCat("Memory was used, freed and allocated again ",
                      Counted(in_loop_.count, "time", "times"),
                      ", and the GPU was idle for ", Time(in_loop_.cost_ns),
                      " in those calls."),
         "Allocate once, before the loop, or use cudaMallocAsync, which uses a "
         "memory pool. In PyTorch, do not call empty_cache() in the loop."},
        {"slow-allocation", other_,
         absl::StrCat("The GPU was idle for ", Time(other_.cost_ns),
                      " while the host allocated or freed memory outside any "
                      "regular loop."),
         "If this is start-up, exclude it with --from. Otherwise preallocate, "
         "and reuse pinned memory, which is slow to allocate."}};
  }

 private:
  NameCache<CallKind> call_kinds_;
  bool has_allocated_ = false;
  bool has_launched_ = false;        // In the current iteration.
  bool has_freed_ = false;           // In the current iteration.
  std::vector<WideInt> iterations_;  // The idle time of each iteration.
  WideInt counted_ns_ = 0;           // The sum of `iterations_`.
  // All idle time in allocation calls, until EndProcess() moves the loop's part
  // to `in_loop_`.
  Tally other_;
  Tally in_loop_;
};

}  // namespace

const RuleKind kAllocationsRule = {FactoryOf<AllocationsRule>(),
                                   /*explains_idle_time=*/true};

}  // namespace gpuprof::analysis
