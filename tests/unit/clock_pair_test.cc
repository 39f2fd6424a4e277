// Tests reading the monotonic clock and the wall clock as a pair. A fake clock
// with a known offset simulates a preemption between any two reads.
#include "common/clock/clock_pair.h"

#include <gtest/gtest.h>

namespace gpuprof::common {
namespace {

TEST(ClockPair, IsExactWhenTheThreadIsPreemptedBetweenReads) {
  constexpr int64_t kWallAheadNs = 1'000'000'000'000;
  static int64_t now_ns;
  static int readings_until_pause;
  for (int pause = 1; pause <= 4; ++pause) {
    readings_until_pause = pause;
    // Each read takes 20 ns, except read number `pause`, which takes 4 ms.
    const format::ClockPair pair = ReadClockPair([](clockid_t clock) {
      now_ns += --readings_until_pause == 0 ? 4'000'000 : 20;
      return now_ns + (clock == CLOCK_REALTIME ? kWallAheadNs : 0);
    });
    EXPECT_EQ(pair.unix_ns - pair.trace_ns, kWallAheadNs) << pause;
  }
}

}  // namespace
}  // namespace gpuprof::common
