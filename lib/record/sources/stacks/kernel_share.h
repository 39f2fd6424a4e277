// Estimates a thread's time in the kernel, which its perf event does not see.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_KERNEL_SHARE_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_KERNEL_SHARE_H_

#include <algorithm>
#include <cstdint>

namespace gpuprof::stacks {

// A period that divides the tick keeps its phase to it. If the two then meet,
// they always do: the event is lost in the tick's signal, or the tick falls
// into the event's and finds the thread in the kernel.
constexpr int64_t PeriodOfEvent(int64_t interval_ns) {
  return interval_ns - interval_ns / 500;
}

// Of a thread's clocks, over one stretch of time.
struct ClockGrowth {
  int64_t ticks_ns = 0;
  int64_t user_ticks_ns = 0;
  int64_t exact_ns = 0;
};

// Ticks tell only the share, because a thread that competes for a core misses
// many of them. One tick can then stand for a long stretch that has its samples
// already. So what goes beyond the ticks must fit into `unsampled_ns`.
constexpr int64_t KernelNsIn(const ClockGrowth& growth, int64_t unsampled_ns) {
  const int64_t seen_ns = growth.ticks_ns - growth.user_ticks_ns;
  if (seen_ns <= 0) return 0;
  const auto by_share_ns = static_cast<int64_t>(
      static_cast<double>(growth.exact_ns) * static_cast<double>(seen_ns) /
      static_cast<double>(growth.ticks_ns));
  return std::min(by_share_ns, std::max(seen_ns, unsampled_ns));
}

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_KERNEL_SHARE_H_
