#include "sources/stacks/kernel_share.h"

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace gpuprof::stacks
