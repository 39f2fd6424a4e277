// Tests Schedule, which decides when to record from the options delay,
// duration, steps and capture. The tests pass in the current time, so no real
// clock is involved.
//
// A Schedule takes the options, the kind of capture and the start time. The
// capture is what triggers recording:
//   kNone          No trigger is needed.
//   kApi           gpuprof's start() and stop(), reported by Switch().
//   kCudaProfiler  cudaProfilerStart and cudaProfilerStop, also by Switch().
//   kRange         A named NVTX range or scope, reported by Begin() and End().
//
// NextChange() returns the time at which the answer of WantsRecording() may
// change next.
#include "record/session/schedule.h"

#include <gtest/gtest.h>

namespace gpuprof::session {
namespace {

using common::Capture;
using std::chrono::nanoseconds;

TEST(Schedule, TheDurationCountsFromTheEndOfTheDelayNotFromTheFirstQuery) {
  Schedule schedule({.delay = nanoseconds(10), .duration = nanoseconds(5)},
                    Capture::kNone, 100);
  EXPECT_FALSE(schedule.WantsRecording(109));
  EXPECT_EQ(schedule.NextChange(109), 110);
  EXPECT_TRUE(schedule.WantsRecording(113));
  EXPECT_EQ(schedule.NextChange(113), 115);
  EXPECT_FALSE(schedule.WantsRecording(115));
}

TEST(Schedule, WithACaptureTheDurationCountsFromItsTrigger) {
  Schedule schedule({.duration = nanoseconds(5)}, Capture::kApi, 100);
  EXPECT_FALSE(schedule.WantsRecording(200));
  schedule.Switch(true);
  EXPECT_TRUE(schedule.WantsRecording(300));
  EXPECT_TRUE(schedule.WantsRecording(304));
  EXPECT_FALSE(schedule.WantsRecording(305));
}

TEST(Schedule, AHostWhoseClockIsBehindStillRecordsImmediately) {
  EXPECT_TRUE(Schedule({}, Capture::kNone, 100).WantsRecording(50));
}

TEST(Schedule, RepeatedSwitchesAreIgnoredAndRangesNest) {
  Schedule switched({}, Capture::kCudaProfiler, 0);
  for (const bool on : {false, true, true, false}) switched.Switch(on);
  EXPECT_FALSE(switched.WantsRecording(1));
  Schedule nested({}, Capture::kRange, 0);
  nested.Begin();
  nested.Begin();
  nested.End();
  EXPECT_TRUE(nested.WantsRecording(1));
}

// With a capture, the option `steps` counts the captured ranges, so ":1"
// selects only the first range. Begin() returns whether its caller must call
// End(), so this End() is that of the outer range.
TEST(Schedule, ARangeNestedInTheLastCapturedRangeDoesNotEndIt) {
  Schedule schedule({.steps = ":1"}, Capture::kRange, 0);
  EXPECT_TRUE(schedule.Begin());
  EXPECT_FALSE(schedule.Begin());
  EXPECT_TRUE(schedule.WantsRecording(1));
  schedule.End();
  EXPECT_FALSE(schedule.WantsRecording(2));
}

}  // namespace
}  // namespace gpuprof::session
