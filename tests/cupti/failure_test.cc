// CUPTI failing without an error, or not answering.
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
  // The copies leave gaps that the advice would blame on the host.
  static void RunStepsWithGaps(int steps) {
    for (int i = 0; i < steps; ++i) {
      GPUPROF_SCOPE("step");
      int value = 0;
      nvsim::Fill(nvsim::Call("cudaMemsetAsync_v3020"), &value, 0,
                  sizeof(value), 0);
      Launch();
      std::this_thread::sleep_for(2ms);
    }
  }

  static void ExpectNoAdviceOnIdleTime() {
    const AdviceRead advice(kTrace);
    EXPECT_THAT(advice.rules, IsEmpty());
    EXPECT_THAT(advice.text, HasSubstr("no advice on idle time"));
  }
};

TEST_F(Failure, WithoutOneTheSameJobGetsAdviceAndNoWarning) {
  Start();
  RunStepsWithGaps(20);
  stop();
  EXPECT_THAT(AdviceRead(kTrace).rules, testing::Not(IsEmpty()));
  EXPECT_EQ(Warnings(kTrace), "");
}

TEST_F(Failure, LaunchesWhoseKernelsNeverComeAreCounted) {
  Set("NVSIM_SILENT_KIND", "10");
  Start();
  RunStepsWithGaps(20);
  flush();
  EXPECT_EQ(Overview(kTrace)["launches_without_work"], 20);
  RunStepsWithGaps(5);
  stop();
  EXPECT_THAT(Warnings(kTrace),
              HasSubstr("launches whose kernels have no record: 25"));
  EXPECT_TRUE(ReportRows(kTrace, "critical-path").empty());
  EXPECT_TRUE(ReportRows(kTrace, "devices").at(0).Lacks("busy_share"));
  ExpectNoAdviceOnIdleTime();
}

TEST_F(Failure, EarlierReplaysOfALargeGraphDoNotHideMissingOnes) {
  const uint32_t stream = nvsim::CreateStream(/*non_blocking=*/true);
  options_.flush_interval = 3600s;
  Set("NVSIM_SILENT_KIND", "0");
  Start();
  const uint32_t graph = CaptureGraph(stream, /*kernels=*/100);
  for (int i = 0; i < 10; ++i) ReplayInScope("seen", graph, stream);
  Synchronize();
  flush();
  Set("NVSIM_SILENT_KIND", "10");
  for (int i = 0; i < 25; ++i) ReplayInScope("missed", graph, stream);
  stop();
  EXPECT_EQ(Overview(kTrace)["launches_without_work"], 25);
}

TEST_F(Failure, AnEmptyGraphMissesNothing) {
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

TEST_F(Failure, LaunchesIntoACaptureAreNotMissed) {
  const uint32_t stream = nvsim::CreateStream(/*non_blocking=*/true);
  const auto begin = [stream] {
    nvsim::BeginCapture(nvsim::Call("cudaStreamBeginCapture_v10000"), stream);
  };
  const auto launch_and_end = [stream] {
    nvsim::Launch(nvsim::Call("cudaLaunchKernel_v7000"), {.name = "k"}, stream);
    flush();
    nvsim::EndCapture(nvsim::Call("cudaStreamEndCapture_v10000"), stream);
  };
  options_.flush_interval = 3600s;
  begin();  // This one is under way when recording begins.
  Start();
  launch_and_end();
  begin();
  launch_and_end();
  RunStepsWithGaps(2);
  stop();
  EXPECT_EQ(Warnings(kTrace), "");
  EXPECT_EQ(ReportRows(kTrace, "devices").at(0)["unknown_ns"], 0);
}

TEST_F(Failure, AClockThatCountsCyclesGivesNoTimes) {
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
  // Each kernel, its launch, and the synchronization.
  EXPECT_THAT(Warnings(kTrace),
              HasSubstr("GPU records from a clock at the wrong rate: 9"));
  EXPECT_EQ(Overview(kTrace)["clock_steps"], 0);
  ExpectNoAdviceOnIdleTime();
}

TEST_F(Failure, RecordsThatAloneCountCyclesGiveNoTimesEither) {
  nvsim::CountCycles(/*also_timestamp=*/false);
  Start();
  RunStepsWithGaps(4);
  stop();
  EXPECT_EQ(Overview(kTrace)["gpu_ops"], 0);
  EXPECT_EQ(Overview(kTrace)["launches_without_work"], 4);
  ExpectNoAdviceOnIdleTime();
}

TEST_F(Failure, AClockThatSettlesWhenCudaStartsHasNotJumped) {
  Start();
  flush();
  LaunchInScope("kernel", 3);
  stop();
  ExpectInScope("kernel", 3);
  EXPECT_EQ(Overview(kTrace)["clock_steps"], 0);
}

// The process ends with _exit, since CUPTI's call is still under way.
class NoAnswer : public CuptiTest {
 protected:
  void RecordWith(const char* slow_function, bool from_the_start = false) {
    const int status = InChild([&] {
      options_.cupti_wait = 2s;
      Set(slow_function, from_the_start ? "3600000" : "0");
      Start();
      LaunchInScope("kernel", 3);
      Synchronize();
      Set(slow_function, "3600000");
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

TEST_F(NoAnswer, ToSubscribing) {
  RecordWith("NVSIM_SLOW_cuptiSubscribe", /*from_the_start=*/true);
}

TEST_F(NoAnswer, ToAFlush) { RecordWith("NVSIM_SLOW_cuptiActivityFlushAll"); }

TEST_F(NoAnswer, ToReadingTheClock) {
  RecordWith("NVSIM_SLOW_cuptiGetTimestamp");
}

TEST_F(NoAnswer, ToDisablingKernelsLosesNoKernel) {
  RecordWith("NVSIM_SLOW_cuptiActivityDisable_10");
  EXPECT_EQ(FinishedKernels("kernel"), 3);
}

}  // namespace
}  // namespace gpuprof::test
