// Tests the recorder's conversions: cycle counts to nanoseconds (TickMap),
// CUPTI timestamps to trace time (ClockMap), and 32-bit correlation ids to 64
// bits. The inputs are round numbers, so each expected value is simple
// arithmetic.
#include <gtest/gtest.h>

#include "common/clock/tick_map.h"
#include "record/sources/cupti/clock_map.h"
#include "record/sources/cupti/correlation.h"

namespace gpuprof {
namespace {

constexpr int64_t kSecond = 1'000'000'000;

int64_t ToNs(const common::TickMap& map, uint64_t ticks) {
  return map.Find(ticks).ToNs(ticks);
}

// A pair is {ticks, ns}. Ticks outside the pairs map to the time of the first
// or the last pair.
TEST(TickMap, InterpolatesBetweenTheNearestPairs) {
  common::TickMap map({1000, 50});
  map.Add({3000, 1050});
  map.Add({7000, 2050});
  EXPECT_EQ(ToNs(map, 2000), 550);
  EXPECT_EQ(ToNs(map, 5000), 1550);
  EXPECT_EQ(ToNs(map, 10), 50);
  EXPECT_EQ(ToNs(map, 9000), 2050);
}

TEST(TickMap, StaysExactOverAStallOfHours) {
  common::TickMap map({0, 0});
  map.Add({uint64_t{3} * 36000 * kSecond, 36000 * kSecond});
  EXPECT_NEAR(ToNs(map, uint64_t{3} * 35999 * kSecond) - 35999 * kSecond, 0, 1);
}

TEST(TickMap, HandlesACounterReset) {
  common::TickMap map({1'000'000, 100});
  map.Add({10, 5000});
  map.Add({210, 5100});
  EXPECT_EQ(ToNs(map, 110), 5050);
}

class ClockMapTest : public testing::Test {
 protected:
  // CUPTI counts from the Unix epoch, and the trace's clock from boot.
  static constexpr int64_t kOffset = 1'700'000'000 * kSecond;

  // Adds a sample in which CUPTI's clock is `offset` ahead at trace time `now`.
  // A sample is one read of CUPTI's clock between two reads of the trace's.
  // Returns whether the map detected a clock step, a jump of CUPTI's clock.
  bool Sample(int64_t now, int64_t offset) {
    return map_.Add({now - 20, static_cast<uint64_t>(now + offset), now + 18});
  }
  // Returns the start and duration in trace time, or {-1, -1} if the map
  // rejects the times.
  std::pair<int64_t, int64_t> Convert(uint64_t start, uint64_t end) {
    const format::Span span =
        map_.Convert(start, end).value_or(format::Span{-1, -1});
    return {span.start_ns, span.duration_ns};
  }

  cupti::ClockMap map_;
};

// Small changes of the offset, here 15 ns and 5 us, are not clock steps.
TEST_F(ClockMapTest, KeepsDurationsThroughNoiseAndDrift) {
  EXPECT_FALSE(Sample(100 * kSecond, kOffset));
  EXPECT_FALSE(Sample(101 * kSecond, kOffset + 15));
  EXPECT_FALSE(Sample(102 * kSecond, kOffset + 5000));
  EXPECT_EQ(Convert(kOffset + 100 * kSecond + 7, kOffset + 102 * kSecond),
            std::pair(100 * kSecond + 7, 2 * kSecond - 7));
}

TEST_F(ClockMapTest, CompensatesForAClockStep) {
  constexpr int64_t kStepped = kOffset - 3600 * kSecond;
  Sample(100 * kSecond, kOffset);
  Sample(101 * kSecond, kOffset);
  EXPECT_TRUE(Sample(102 * kSecond, kStepped));
  Sample(103 * kSecond, kStepped);
  EXPECT_EQ(Convert(kOffset + 100 * kSecond, kOffset + 100 * kSecond + 9),
            std::pair(100 * kSecond, int64_t{9}));
  EXPECT_EQ(Convert(kOffset + 101 * kSecond, kStepped + 103 * kSecond),
            std::pair(101 * kSecond, 2 * kSecond));
}

TEST_F(ClockMapTest, RejectsImpossibleTimes) {
  Sample(100 * kSecond, kOffset);
  const uint64_t now = kOffset + 100 * kSecond;
  const std::pair<int64_t, int64_t> refused = {-1, -1};
  EXPECT_EQ(Convert(0, 0), refused);
  EXPECT_EQ(Convert(0, now), refused);
  EXPECT_EQ(Convert(now, now - 1), refused);
  EXPECT_EQ(Convert(now, UINT64_MAX), refused);
  EXPECT_EQ(Convert(now, now + 3600 * kSecond), refused);
  EXPECT_EQ(Convert(1, now), refused);
}

// Widen returns the 64-bit id that has the given low bits and is nearest to the
// newest id. Zero means "none". CUPTI restarts its ids each time a profiler
// subscribes to it.
TEST(CorrelationIds, KeepIncreasingAcrossAWraparoundAndANewSubscription) {
  cupti::CorrelationIds ids;
  ids.BeginSubscription();
  const int64_t first = ids.Widen(0xFFFFFFFE);
  EXPECT_EQ(ids.Widen(2), first + 4);
  EXPECT_EQ(ids.Widen(0xFFFFFFF0), first - 14);
  EXPECT_EQ(ids.Widen(0), 0);
  ids.BeginSubscription();
  EXPECT_GT(ids.Widen(2), first + 4);
  EXPECT_GT(ids.Widen(0xFFFFFFFE), first + 4);
}

}  // namespace
}  // namespace gpuprof
