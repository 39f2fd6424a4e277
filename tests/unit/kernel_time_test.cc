// Tests how the CPU sampler estimates a thread's time in the Linux kernel from
// scheduler ticks, and how it chooses the period of its perf event. The
// expected values follow from this rule, with observed = ticks_ns -
// user_ticks_ns:
//
//   min(exact_ns x observed / ticks_ns, max(observed, unsampled time))
//
// or 0 if observed is 0. The second operand of min() is a cap, which keeps time
// that already has samples from counting twice.
//
// EstimateKernelNs takes the thread's CPU time as counted at ticks (ticks_ns),
// the user-mode part of that (user_ticks_ns), and its exact CPU time
// (exact_ns). Its second argument is the unsampled time: the CPU time that has
// no samples yet.
#include "record/sources/stacks/kernel_time.h"

#include <gtest/gtest.h>

#include <cstdlib>

namespace gpuprof::stacks {
namespace {

TEST(KernelShare, FollowsTheShareOfKernelTicks) {
  EXPECT_EQ(
      EstimateKernelNs({.ticks_ns = 4, .user_ticks_ns = 4, .exact_ns = 90}, 90),
      0);
  EXPECT_EQ(
      EstimateKernelNs({.ticks_ns = 8, .user_ticks_ns = 4, .exact_ns = 90}, 90),
      45);
  EXPECT_EQ(EstimateKernelNs({.ticks_ns = 4, .exact_ns = 3}, 90), 3);
  EXPECT_EQ(EstimateKernelNs({.exact_ns = 90}, 90), 0);
}

TEST(KernelShare, ExcludesTimeThatAlreadyHasSamples) {
  EXPECT_EQ(EstimateKernelNs({.ticks_ns = 4, .exact_ns = 250}, 10), 10);
}

// Hypervisor pauses count as time of the perf event but not as the thread's CPU
// time, so the unsampled time can be zero although ticks hit the kernel.
TEST(KernelShare, IncludesAtLeastTheObservedKernelTicks) {
  EXPECT_EQ(EstimateKernelNs({.ticks_ns = 4, .exact_ns = 4}, 0), 4);
}

// A tick collides with the perf event if it comes within kSignalNs after it,
// while the event's signal is being delivered. PerfEventPeriod therefore shifts
// the period slightly from the requested sampling interval. Without that shift,
// all 250 ticks would collide. The ticks are those of 250 Hz and 100 Hz
// kernels.
TEST(KernelShare, TicksRarelyCoincideWithThePerfEvent) {
  constexpr int64_t kSignalNs = 20'000;
  for (const int64_t tick_ns : {4'000'000, 10'000'000}) {
    for (const int64_t interval_ns : {500'000, 1'000'000, 2'000'000}) {
      const int64_t period_ns = PerfEventPeriod(interval_ns);
      EXPECT_LT(std::abs(period_ns - interval_ns), interval_ns / 400);
      int collisions = 0;
      for (int64_t tick = 0; tick < 250; ++tick) {
        collisions += tick * tick_ns % period_ns < kSignalNs ? 1 : 0;
      }
      EXPECT_LT(collisions, 25) << tick_ns << " " << interval_ns;
    }
  }
}

}  // namespace
}  // namespace gpuprof::stacks
