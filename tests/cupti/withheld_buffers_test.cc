// Tests recording while CUPTI withholds buffers. CUPTI does not return a buffer
// until all work in it has finished, so on a busy or hung GPU gpuprof reads the
// buffers that CUPTI still holds. The expected counts and durations are those
// of the simulated launches.
//
// Work is "open" if it was launched and has not finished. A window is one
// period of recording, from start() to stop(). A forced flush makes CUPTI
// return all buffers, but unfinished work then never gets its timestamps. The
// report "hang" has a row for each stream with open work. LaunchStuck()
// launches the kernel "stuck", which runs for an hour.
#include <chrono>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "cupti/cupti_test.h"
#include "support/process.h"

namespace gpuprof::test {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using testing::HasSubstr;

class WithheldBuffers : public CuptiTest {
 protected:
  void SetUp() override {
    CuptiTest::SetUp();
    options_.flush_interval = 20ms;
    options_.gpu_wait = 10ms;
  }

  // Returns how many kernels of this name were launched and have not finished.
  static int64_t OpenKernels(const std::string& name) {
    const auto kernels = RowsByName(kTrace, "kernels");
    return kernels.contains(name) ? kernels.at(name)["open"] : 0;
  }
};

TEST_F(WithheldBuffers, WorkBeforeAStuckKernelIsWrittenWhileItIsStuck) {
  Start();
  LaunchInScope("kernel", 100);
  {
    GPUPROF_SCOPE("step");
    GPUPROF_SCOPE("solve");
    LaunchStuck();
  }
  Launch("behind");
  ASSERT_TRUE(Eventually([] {
    return FinishedKernels("kernel") == 100 && OpenKernels("behind") == 1;
  }));
  const auto expect_all = [] {
    ExpectInScope("kernel", 100);
    EXPECT_EQ(OpenKernels("stuck"), 1);
    EXPECT_EQ(OpenKernels("kernel"), 0);
    const Row stream = ReportRows(kTrace, "hang").at(0);
    EXPECT_EQ(stream.Get<std::string>("kernel"), "stuck");
    EXPECT_EQ(stream.Get<std::string>("scope"), "step > solve");
    // The simulator's default stream is 7, and the kernel "behind" is queued.
    EXPECT_EQ(stream["stream"], 7);
    EXPECT_EQ(stream["queued"], 1);
    EXPECT_EQ(Overview(kTrace)["launches_without_work"], 0);
  };
  expect_all();
  stop();
  expect_all();
  EXPECT_EQ(Warnings(kTrace), "");
}

TEST_F(WithheldBuffers, ASnapshotIncludesAllFinishedWorkOnABusyGpu) {
  options_.flush_interval = 3600s;
  options_.ring = 1 << 20;
  Start();
  LaunchInScope("kernel", 1000);
  Synchronize();
  LaunchStuck();
  ASSERT_TRUE(snapshot(kTrace).ok());
  ExpectInScope("kernel", 1000);
  EXPECT_EQ(OpenKernels("stuck"), 1);
}

// A forced flush would return these records before they have their times.
TEST_F(WithheldBuffers, KernelsThatOutlastManyFlushesKeepTheirTimes) {
  Start();
  for (int i = 0; i < 3; ++i) Launch("long", kBlocksPerSecond / 5);
  LaunchInScope("queued", 500);
  Synchronize();
  stop();
  const Row row = RowsByName(kTrace, "kernels").at("long");
  EXPECT_EQ(row["count"], 3);
  EXPECT_EQ(row["total_ns"], 3 * (200'000'000 + nvsim::kKernelBaseNs));
  EXPECT_EQ(row["open"], 0);
  ExpectInScope("queued", 500);
  EXPECT_EQ(RowsByName(kTrace, "api").at("cudaLaunchKernel")["count"], 503);
  EXPECT_TRUE(ReportRows(kTrace, "hang").empty());
  EXPECT_EQ(Warnings(kTrace), "");
}

TEST_F(WithheldBuffers,
       AGpuThatRunsAStuckKernelIsNotIdleBetweenItsOtherKernels) {
  Start();
  LaunchStuck(nvsim::CreateStream(/*non_blocking=*/true));
  for (int i = 0; i < 5; ++i) {
    GPUPROF_STEP();
    LaunchInScope("kernel");
    std::this_thread::sleep_for(5ms);
  }
  GPUPROF_STEP();
  stop();
  ExpectInScope("kernel", 5);
  EXPECT_EQ(ReportRows(kTrace, "devices").at(0)["idle_ns"], 0);
  EXPECT_TRUE(ReportRows(kTrace, "devices").at(0).IsMissing("busy_share"));
  // Four sleeps of 5 ms lie between the five kernels. While "stuck" is open,
  // that time counts as unknown and not as idle.
  EXPECT_GT(ReportRows(kTrace, "devices").at(0)["unknown_ns"], 15'000'000);
  EXPECT_TRUE(ReportRows(kTrace, "efficiency").empty());
  EXPECT_TRUE(ReportRows(kTrace, "idle-scopes").empty());
  EXPECT_TRUE(ReportRows(kTrace, "steps").at(2).IsMissing("idle_ns"));
}

TEST_F(WithheldBuffers, WorkLeftOpenByAnEarlierWindowIsNotAHang) {
  options_.gpu_wait = 0ms;
  Start();
  Launch("long", kBlocksPerSecond);
  stop();
  Synchronize();
  Start();
  stop();
  EXPECT_EQ(FinishedKernels("long") + OpenKernels("long"), 1);
  EXPECT_TRUE(ReportRows(kTrace, "hang").empty());
}

TEST_F(WithheldBuffers, AKernelThatWaitsForABusyStreamIsNotStuck) {
  Start();
  const uint32_t side = nvsim::CreateStream(/*non_blocking=*/true);
  const uint32_t event = nvsim::CreateEvent();
  for (int i = 0; i < 1000; ++i) Launch("steady", kBlocksPerSecond / 20);
  nvsim::RecordEvent(nvsim::ApiCall("cudaEventRecord_v3020"), event, 0);
  nvsim::WaitForEvent(nvsim::ApiCall("cudaStreamWaitEvent_v3020"), event, side);
  nvsim::Launch(nvsim::ApiCall("cudaLaunchKernel_v7000"), {.name = "tiny"},
                side);
  std::this_thread::sleep_for(1s);
  stop();
  EXPECT_EQ(OpenKernels("tiny"), 1);
  EXPECT_THAT(AdviceResult(kTrace).rules,
              testing::Not(testing::Contains("stuck-kernel")));
}

TEST_F(WithheldBuffers, ASlowFlushStillDeliversFinishedAndOpenKernels) {
  SetEnv("NVSIM_SLOW_cuptiActivityFlushAll", "300");
  Start();
  LaunchInScope("kernel", 100);
  LaunchStuck();
  EXPECT_TRUE(Eventually([] {
    return FinishedKernels("kernel") == 100 && OpenKernels("stuck") == 1;
  }));
}

TEST_F(WithheldBuffers, AHangWithALongQueueWritesLittleAtEachFlush) {
  Start();
  LaunchStuck();
  std::mt19937_64 random(1);
  for (int i = 0; i < 1000; ++i) {
    Launch(absl::StrCat(random(), random(), random(), random()));
  }
  flush();
  // "for_ns" is how long the stream has been stuck. It grows with each flush,
  // and so serves as a clock here.
  const auto stream = [] { return ReportRows(kTrace, "hang").at(0); };
  const int64_t first_ns = stream()["for_ns"];
  const size_t first_bytes = ReadFile(kTrace).size();
  ASSERT_TRUE(
      Eventually([&] { return stream()["for_ns"] > first_ns + 500'000'000; }));
  const size_t bytes = ReadFile(kTrace).size() - first_bytes;
  // The flush interval is 20 ms. Dividing by 18 ms allows for early flushes.
  const int64_t max_flushes = (stream()["for_ns"] - first_ns) / 18'000'000 + 1;
  // The 1000 names are random, so they compress poorly. Repeating them at each
  // flush would alone take 35 KB.
  EXPECT_LT(bytes / max_flushes, 3000);
  EXPECT_EQ(stream()["queued"], 1000);
}

// NVIDIA does not document what a held buffer contains. The remaining tests try
// the other possibilities; see Buffers::HeldContents in sim/cupti_buffers.h.
// NVSIM_HELD_BUFFERS is 1 for an empty buffer, 2 for records without times, and
// 3 for times that change when the buffer is returned. The tests above use the
// default: records with their times.

TEST_F(WithheldBuffers, IfAHeldBufferIsEmptyAStalledGpuGetsAForcedFlush) {
  SetEnv("NVSIM_HELD_BUFFERS", "1");
  Start();
  LaunchInScope("kernel", 10);
  Synchronize();
  LaunchStuck();
  ASSERT_TRUE(Eventually([] { return OpenKernels("stuck") == 1; }));
  ExpectInScope("kernel", 10);
}

TEST_F(WithheldBuffers,
       WorkThatEndsAfterAForcedFlushIsCountedAsLostAndNotAsStuck) {
  SetEnv("NVSIM_HELD_BUFFERS", "1");
  Start();
  Launch("long", kBlocksPerSecond);
  flush();
  std::this_thread::sleep_for(200ms);
  Synchronize();
  stop();
  EXPECT_EQ(OpenKernels("long"), 0);
  EXPECT_EQ(FinishedKernels("long") + Overview(kTrace)["launches_without_work"],
            1);
}

TEST_F(WithheldBuffers, IfAHeldBufferHasNoTimesAFinishedRunIsStillExact) {
  SetEnv("NVSIM_HELD_BUFFERS", "2");
  Start();
  LaunchInScope("kernel", 10);
  Launch("long", kBlocksPerSecond / 5);
  flush();
  Synchronize();
  stop();
  ExpectInScope("kernel", 10);
  EXPECT_EQ(FinishedKernels("long"), 1);
  EXPECT_EQ(Warnings(kTrace), "");
}

TEST_F(WithheldBuffers, TimesThatChangeAfterTheyWereReadAreReported) {
  SetEnv("NVSIM_HELD_BUFFERS", "3");
  options_.flush_interval = 3600s;
  Start();
  // The first launch creates a CUDA context, which makes gpuprof flush. Get
  // that over with, so that the ten kernels below share a held buffer with the
  // stuck one.
  LaunchInScope("first");
  Synchronize();
  flush();
  LaunchInScope("kernel", 10);
  Synchronize();
  LaunchStuck();
  flush();
  stop();
  ExpectInScope("kernel", 10);
  EXPECT_THAT(Warnings(kTrace), HasSubstr("CUPTI changed the times"));
}

}  // namespace
}  // namespace gpuprof::test
