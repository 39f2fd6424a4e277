// Tests CUPTI failures that return no error code: records that never arrive,
// timestamps in the wrong unit, and calls that hang. The simulator injects each
// one. gpuprof must warn, and must not report the missing work as idle time.
//
// The NVSIM_* variables control the simulator; docs/testing.md lists them. A
// window is one period of recording, from start() to stop().
#include <chrono>
#include <thread>

#include "cupti/cupti_test.h"
#include "support/process.h"

namespace gpuprof::test {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using testing::HasSubstr;
using testing::IsEmpty;

class Failure : public CuptiTest {
 protected:
  // Runs `steps` scopes (named, timed blocks) called "step", each with a
  // memset, a kernel and a 2 ms sleep. If the kernel records are missing, the
  // memsets still leave gaps on the GPU that `gpuprof advise` could blame on
  // the host.
  static void RunStepsWithGaps(int steps) {
    for (int i = 0; i < steps; ++i) {
      GPUPROF_SCOPE("step");
      int value = 0;
      nvsim::Fill(nvsim::ApiCall("cudaMemsetAsync_v3020"), &value, 0,
                  sizeof(value), 0);
      Launch();
      std::this_thread::sleep_for(2ms);
    }
  }

  static void ExpectNoAdviceOnIdleTime() {
    const AdviceResult advice(kTrace);
    EXPECT_THAT(advice.rules, IsEmpty());
    EXPECT_THAT(advice.text, HasSubstr("no advice on idle time"));
  }
};

TEST_F(Failure, WithoutAFailureTheJobGetsAdviceAndNoWarning) {
  Start();
  RunStepsWithGaps(20);
  stop();
  EXPECT_THAT(AdviceResult(kTrace).rules, testing::Not(IsEmpty()));
  EXPECT_EQ(Warnings(kTrace), "");
}

// NVSIM_SILENT_KIND names an activity kind whose records never arrive.
// "launches_without_work" counts the launches that have no kernel record.
TEST_F(Failure, LaunchesWithoutKernelRecordsAreCounted) {
  SetEnv("NVSIM_SILENT_KIND", "10");  // CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL
  Start();
  RunStepsWithGaps(20);
  flush();
  EXPECT_EQ(Overview(kTrace)["launches_without_work"], 20);
  RunStepsWithGaps(5);
  stop();
  EXPECT_THAT(Warnings(kTrace),
              HasSubstr("launches whose kernels have no record: 25"));
  EXPECT_TRUE(ReportRows(kTrace, "critical-path").empty());
  EXPECT_TRUE(ReportRows(kTrace, "devices").at(0).IsMissing("busy_share"));
  ExpectNoAdviceOnIdleTime();
}

TEST_F(Failure, EarlierReplaysOfALargeGraphDoNotHideMissingOnes) {
  const uint32_t stream = nvsim::CreateStream(/*non_blocking=*/true);
  options_.flush_interval = 3600s;
  // Setting the variable to 0 suppresses no records, but creates it before
  // other threads read the environment. The later value 10 suppresses kernel
  // records.
  SetEnv("NVSIM_SILENT_KIND", "0");
  Start();
  const uint32_t graph = CaptureGraph(stream, /*kernels=*/100);
  for (int i = 0; i < 10; ++i) ReplayInScope("seen", graph, stream);
  Synchronize();
  flush();
  SetEnv("NVSIM_SILENT_KIND", "10");
  for (int i = 0; i < 25; ++i) ReplayInScope("missed", graph, stream);
  stop();
  EXPECT_EQ(Overview(kTrace)["launches_without_work"], 25);
}

TEST_F(Failure, AnEmptyGraphDoesNotCountAsMissingWork) {
  const uint32_t stream = nvsim::CreateStream(/*non_blocking=*/true);
  options_.gpu_detail = GpuDetail::kKernels;
  Start();
  LaunchInScope("kernel");
  Synchronize();
  flush();
  ReplayInScope("empty", CaptureGraph(stream, /*kernels=*/0), stream);
  stop();
  EXPECT_EQ(Warnings(kTrace), "");
}

TEST_F(Failure, CapturedLaunchesDoNotCountAsMissingWork) {
  const uint32_t stream = nvsim::CreateStream(/*non_blocking=*/true);
  const auto begin = [stream] {
    nvsim::BeginCapture(nvsim::ApiCall("cudaStreamBeginCapture_v10000"),
                        stream);
  };
  const auto launch_and_end = [stream] {
    nvsim::Launch(nvsim::ApiCall("cudaLaunchKernel_v7000"), {.name = "k"},
                  stream);
    flush();
    nvsim::EndCapture(nvsim::ApiCall("cudaStreamEndCapture_v10000"), stream);
  };
  options_.flush_interval = 3600s;
  begin();  // This capture is in progress when recording starts.
  Start();
  launch_and_end();
  begin();
  launch_and_end();
  RunStepsWithGaps(2);
  stop();
  EXPECT_EQ(Warnings(kTrace), "");
  EXPECT_EQ(ReportRows(kTrace, "devices").at(0)["unknown_ns"], 0);
}

// CountCycles makes the times in CUPTI's records count CPU cycles instead of
// nanoseconds. With `also_timestamp`, cuptiGetTimestamp does too.
TEST_F(Failure, RecordsAreDiscardedIfCuptisClockCountsCycles) {
  Start();
  LaunchInScope("before", 3);
  Synchronize();
  stop();
  nvsim::CountCycles(/*also_timestamp=*/true);
  Start();
  LaunchInScope("after", 4);
  Synchronize();
  stop();
  ExpectInScope("before", 3);
  EXPECT_EQ(FinishedKernels("after"), 0);
  // Four kernels, their four launch calls, and the synchronize call.
  EXPECT_THAT(Warnings(kTrace),
              HasSubstr("GPU records from a clock at the wrong rate: 9"));
  EXPECT_EQ(Overview(kTrace)["clock_steps"], 0);
  ExpectNoAdviceOnIdleTime();
}

TEST_F(Failure, RecordsAreDiscardedIfOnlyTheirTimesCountCycles) {
  nvsim::CountCycles(/*also_timestamp=*/false);
  Start();
  RunStepsWithGaps(4);
  stop();
  EXPECT_EQ(Overview(kTrace)["gpu_ops"], 0);
  EXPECT_EQ(Overview(kTrace)["launches_without_work"], 4);
  ExpectNoAdviceOnIdleTime();
}

// The simulated clock of CUDA 13 is 37 s ahead until the first launch
// initialises CUDA. flush() makes gpuprof read the clock before that launch. A
// clock step is a jump of CUPTI's clock, as when the system time is set.
TEST_F(Failure, AClockCorrectionAtCudaInitIsNotAClockStep) {
  Start();
  flush();
  LaunchInScope("kernel", 3);
  stop();
  ExpectInScope("kernel", 3);
  EXPECT_EQ(Overview(kTrace)["clock_steps"], 0);
}

// A CUPTI function blocks for an hour. Recording must time out and go on
// without CUPTI.
class CuptiHang : public CuptiTest {
 protected:
  // Records two windows in a child process. `slow_function` is the NVSIM_SLOW_*
  // variable of the function that hangs, whose value is a delay in
  // milliseconds. The child ends with _exit, because that call is still in
  // progress. The function hangs from the first start() if `from_the_start` is
  // set, and otherwise from the first stop().
  void RecordWith(const char* slow_function, bool from_the_start = false) {
    const int status = RunInChild([&] {
      options_.cupti_wait = 2s;
      SetEnv(slow_function, from_the_start ? "3600000" : "0");
      Start();
      LaunchInScope("kernel", 3);
      Synchronize();
      SetEnv(slow_function, "3600000");
      stop();
      Start();
      LaunchInScope("again");
      stop();
      _exit(0);
    });
    EXPECT_EQ(status, 0);
    EXPECT_TRUE(Overview(kTrace).Get<bool>("finished"));
    EXPECT_EQ(RowsByName(kTrace, "scopes").at("kernel")["count"], 3);
    EXPECT_EQ(RowsByName(kTrace, "scopes").at("again")["count"], 1);
    EXPECT_THAT(Warnings(kTrace), HasSubstr("GPUPROF_CUPTI_WAIT"));
  }
};

TEST_F(CuptiHang, InSubscribeTimesOut) {
  RecordWith("NVSIM_SLOW_cuptiSubscribe", /*from_the_start=*/true);
}

TEST_F(CuptiHang, InFlushTimesOut) {
  RecordWith("NVSIM_SLOW_cuptiActivityFlushAll");
}

TEST_F(CuptiHang, InGetTimestampTimesOut) {
  RecordWith("NVSIM_SLOW_cuptiGetTimestamp");
}

// The suffix 10 is the activity kind CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL.
TEST_F(CuptiHang, InDisablingKernelsLosesNoKernel) {
  RecordWith("NVSIM_SLOW_cuptiActivityDisable_10");
  EXPECT_EQ(FinishedKernels("kernel"), 3);
}

}  // namespace
}  // namespace gpuprof::test
