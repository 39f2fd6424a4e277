#include "record/sources/stacks/kernel_share.h"

#include <gtest/gtest.h>

#include <cstdlib>

namespace gpuprof::stacks {
namespace {

TEST(KernelShare, IsThatOfTheTicks) {
  EXPECT_EQ(KernelNsIn({.ticks_ns = 4, .user_ticks_ns = 4, .exact_ns = 90}, 90),
            0);
  EXPECT_EQ(KernelNsIn({.ticks_ns = 8, .user_ticks_ns = 4, .exact_ns = 90}, 90),
            45);
  EXPECT_EQ(KernelNsIn({.ticks_ns = 4, .exact_ns = 3}, 90), 3);
  EXPECT_EQ(KernelNsIn({.exact_ns = 90}, 90), 0);
}

TEST(KernelShare, TakesNoTimeThatHasSamplesAlready) {
  EXPECT_EQ(KernelNsIn({.ticks_ns = 4, .exact_ns = 250}, 10), 10);
}

// A hypervisor's pauses count as the event's time, but not as the thread's.
TEST(KernelShare, KeepsWhatTheTicksSaw) {
  EXPECT_EQ(KernelNsIn({.ticks_ns = 4, .exact_ns = 4}, 0), 4);
}

TEST(KernelShare, TicksSeldomMeetTheEvent) {
  constexpr int64_t kSignalNs = 20'000;
  for (const int64_t tick_ns : {4'000'000, 10'000'000}) {
    for (const int64_t interval_ns : {500'000, 1'000'000, 2'000'000}) {
      const int64_t period_ns = PeriodOfEvent(interval_ns);
      EXPECT_LT(std::abs(period_ns - interval_ns), interval_ns / 400);
      int met = 0;
      for (int64_t tick = 0; tick < 250; ++tick) {
        met += tick * tick_ns % period_ns < kSignalNs ? 1 : 0;
      }
      EXPECT_LT(met, 25) << tick_ns << " " << interval_ns;
    }
  }
}

}  // namespace
}  // namespace gpuprof::stacks
