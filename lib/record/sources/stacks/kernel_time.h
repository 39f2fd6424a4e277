// Estimates a thread's CPU time in the Linux kernel, for the CPU sampler. A
// thread that is sampled by a perf event needs this, because the event samples
// only user mode. Such a thread also has a POSIX CPU timer, which fires at
// scheduler ticks. The timer's signal handler (snapshots.cc) turns the estimate
// into samples.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_KERNEL_TIME_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_KERNEL_TIME_H_

#include <algorithm>
#include <cstdint>

namespace gpuprof::stacks {

// Returns the perf event's period, 0.2% shorter than the sampling interval. A
// period that divides the scheduler tick keeps a fixed phase to the tick, so if
// an overflow of the event and a tick coincide once, they always do. Then the
// event's signal is lost in the timer's, or the tick lands in the delivery of
// the event's signal and counts as kernel time.
constexpr int64_t PerfEventPeriod(int64_t interval_ns) {
  return interval_ns - interval_ns / 500;
}

// How much each of a thread's CPU-time clocks advanced over the same interval.
struct ClockDeltas {
  int64_t ticks_ns = 0;       // User + system time, counted at scheduler ticks.
  int64_t user_ticks_ns = 0;  // User time, counted at scheduler ticks.
  int64_t exact_ns = 0;       // User + system time, measured exactly.
};

// Returns exact_ns * (ticks_ns - user_ticks_ns) / ticks_ns. Ticks give only the
// ratio, because a thread that competes for a core misses many ticks. One tick
// can then represent a long interval that already has samples. So the estimate
// is capped at the larger of the kernel time that ticks observed and
// `unsampled_ns`, the thread's CPU time that has no samples yet.
constexpr int64_t EstimateKernelNs(const ClockDeltas& deltas,
                                   int64_t unsampled_ns) {
  const int64_t observed_ns = deltas.ticks_ns - deltas.user_ticks_ns;
  if (observed_ns <= 0) return 0;
  const auto scaled_ns = static_cast<int64_t>(
      static_cast<double>(deltas.exact_ns) * static_cast<double>(observed_ns) /
      static_cast<double>(deltas.ticks_ns));
  return std::min(scaled_ns, std::max(observed_ns, unsampled_ns));
}

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_KERNEL_TIME_H_
