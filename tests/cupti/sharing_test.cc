// Tests sharing the simulated CUPTI: with another profiler, between recording
// windows, and with forked processes. The tests act as the other profiler by
// calling CUPTI directly. V1 and V2 are CUPTI's two sets of activity functions;
// only V2 supports several subscribers.
//
// A window is one period of recording, from start() to stop(). A flush_interval
// of an hour leaves all flushing to the test. The NVSIM_* variables control the
// simulator; docs/testing.md lists them. CudaVersion() is 13030 for CUDA 13.3.
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>

#include "cupti/cupti_test.h"
#include "support/process.h"

namespace gpuprof::test {
namespace {

using std::chrono_literals::operator""s;
using testing::HasSubstr;

// Values of CUpti_ActivityKind.
constexpr int kKernelKind = 10;
constexpr int kRuntimeKind = 5;
std::atomic<size_t> bytes_of_other_tool = 0;

// The other tool's buffer request callback.
void ProvideBuffer(uint8_t** data, size_t* size, size_t* max_records) {
  alignas(8) static std::array<std::array<uint8_t, 1 << 16>, 16> buffers;
  static std::atomic<size_t> next = 0;
  *data = buffers.at(next++).data();
  *size = buffers[0].size();
  *max_records = 0;
}

void IgnoreEvent(void* /*user*/, int /*domain*/, uint32_t /*id*/,
                 const void* /*data*/) {}

class Sharing : public CuptiTest {
 protected:
  void SetUp() override {
    CuptiTest::SetUp();
    // 0 means off. This creates the variables before other threads read the
    // environment, so that a test can safely change them later.
    SetEnv("NVSIM_UNSUBSCRIBED_TOOL", "0");
    SetEnv("NVSIM_FAIL_cuptiSubscribe", "0");
  }

  // Starts another tool that takes CUPTI's buffer callbacks without
  // subscribing, as PyTorch 2.16's torch.profiler does. Returns whether CUPTI
  // allowed it.
  static bool BeginToolWithoutSubscription() {
    SetEnv("NVSIM_UNSUBSCRIBED_TOOL", "1");
    const auto on_complete = +[](void*, uint32_t, uint8_t*, size_t,
                                 size_t used) { bytes_of_other_tool += used; };
    return CallCupti("cuptiActivityRegisterCallbacks", ProvideBuffer,
                     on_complete) == 0 &&
           CallCupti("cuptiActivityEnable", kKernelKind) == 0;
  }

  static void EndToolWithoutSubscription() {
    CallCupti("cuptiActivityDisable", kKernelKind);
    CallCupti("cuptiActivityDisable", kRuntimeKind);
    CallCupti("cuptiActivityFlushAll", 1);
  }

  // Makes gpuprof use the V1 functions, which it does when graphs are recorded
  // whole, and also in any process with PyTorch. "Whole" means one record per
  // CUDA graph launch, instead of one per node.
  void ForceV1() { options_.graphs = Graphs::kWhole; }
};

TEST_F(Sharing, AToolThatTakesOverTheBuffersIsReportedAndNotDisturbed) {
  ForceV1();
  options_.flush_interval = 3600s;
  Start();
  LaunchInScope("ours", 3);
  Synchronize();
  flush();
  ASSERT_TRUE(BeginToolWithoutSubscription());
  LaunchInScope("theirs", 7);
  Synchronize();
  stop();
  EXPECT_TRUE(nvsim::GetTracer()->IsEnabled(nvsim::Kind::kKernel));
  EndToolWithoutSubscription();
  EXPECT_GT(bytes_of_other_tool, 0);
  ExpectInScope("ours", 3);
  EXPECT_THAT(Warnings(kTrace), HasSubstr("has taken CUPTI over"));
  EXPECT_THAT(Warnings(kTrace), HasSubstr("have no record: 7"));
  EXPECT_THAT(AdviceResult(kTrace).text, HasSubstr("no advice on idle time"));
}

TEST_F(Sharing, ATakeoverThatHasAlreadyEndedIsReported) {
  ForceV1();
  options_.flush_interval = 3600s;
  options_.gpu_wait = {};
  Start();
  // Flush the device records first. If the other tool received them, it would
  // not free the device names that they point to.
  LaunchInScope("ours");
  Synchronize();
  flush();
  LaunchInScope("ours", 2);
  ASSERT_TRUE(BeginToolWithoutSubscription());
  Synchronize();
  EndToolWithoutSubscription();
  LaunchInScope("nobody's", 7);
  stop();
  EXPECT_THAT(Warnings(kTrace), HasSubstr("has taken CUPTI over"));
  // Each of the 1 + 2 + 7 launches is either recorded or counted as missing.
  EXPECT_EQ(
      Overview(kTrace)["gpu_ops"] + Overview(kTrace)["launches_without_work"],
      10);
  EXPECT_TRUE(ReportRows(kTrace, "hang").empty());
}

TEST_F(Sharing, RecordsInAProcessThatHasAlreadyUsedV1) {
  ASSERT_TRUE(BeginToolWithoutSubscription());
  EndToolWithoutSubscription();
  Start();
  LaunchInScope("kernel", 3);
  stop();
  ExpectInScope("kernel", 3);
}

TEST_F(Sharing, TwoToolsThatUseV2BothGetEveryKernel) {
  if (CudaVersion() < 13030) GTEST_SKIP() << "this CUPTI has no V2";
  SetEnv("NVSIM_UNREQUESTED_RECORDS", "0");
  // The layout of CUpti_SubscriberParams.
  struct {
    size_t size = 40;
    const char* name = "other";
    char* old_name = nullptr;
    size_t old_name_size = 0;
    uint8_t allows_others = 1;
  } params;
  void* other = nullptr;
  void* const none = nullptr;
  const auto on_complete = +[](uint8_t*, size_t, size_t used, void*) {
    bytes_of_other_tool += used;
  };
  Start();
  ASSERT_EQ(CallCupti("cuptiSubscribe_v2", &other, IgnoreEvent, none, &params),
            0);
  const auto on_request =
      +[](uint8_t** data, size_t* size, size_t* max_records, void*) {
        ProvideBuffer(data, size, max_records);
      };
  ASSERT_EQ(CallCupti("cuptiActivityRegisterCallbacks_v2", other, on_request,
                      on_complete),
            0);
  ASSERT_EQ(CallCupti("cuptiActivityEnable_v2", other, kKernelKind, none), 0);
  LaunchInScope("ours first", 3);
  stop();
  const size_t after_first = bytes_of_other_tool;
  EXPECT_GT(after_first, 0);
  Start();
  LaunchInScope("theirs first", 3);
  stop();
  // Both windows have three kernels, so the other tool gets the same number of
  // bytes in each.
  EXPECT_EQ(bytes_of_other_tool, 2 * after_first);
  ExpectInScope("ours first", 3);
  ExpectInScope("theirs first", 3);
  EXPECT_EQ(Warnings(kTrace), "");
}

TEST_F(Sharing, AForkedChildRecordsIfItsParentOnlyLoadedCupti) {
  uint32_t version = 0;
  ASSERT_EQ(CallCupti("cuptiGetVersion", &version), 0);
  const int status = RunInChild([this] {
    Start();
    LaunchInScope("kernel", 3);
    std::exit(0);
  });
  EXPECT_EQ(status, 0);
  ExpectInScope("kernel", 3);
}

TEST_F(Sharing, AForkedChildAvoidsCuptiIfItsParentInitialisedCuda) {
  Launch();
  EXPECT_EQ(RunInChild([this] { std::exit(start(options_).ok() ? 0 : 1); }), 0);
  EXPECT_THAT(Warnings(kTrace), HasSubstr("that had initialised CUDA"));
}

TEST_F(Sharing, AGraphCapturedInAnEarlierWindowIsRecordedOrWarnedAbout) {
  const uint32_t stream = nvsim::CreateStream(/*non_blocking=*/true);
  Start();
  const uint32_t graph = CaptureGraph(stream, /*kernels=*/2);
  ReplayInScope("first", graph, stream);
  stop();
  EXPECT_FALSE(nvsim::GetTracer()->RecordsCall("cudaLaunchKernel_v7000"));
  Start();
  // One of these launches gets the correlation id that the graph launch had in
  // the first window.
  LaunchInScope("kernel", 10);
  ReplayInScope("second", graph, stream);
  stop();
  ExpectInScope("kernel", 10);
  const auto scopes = RowsByName(kTrace, "scopes");
  EXPECT_EQ(scopes.at("first")["gpu_ops"], 2);
  // Before 12.5, stop() has to disable API records altogether, after which
  // CUPTI omits the nodes of this graph. Before 13.1 update 1, the nodes keep
  // the correlation id of the graph's first launch. Both bugs are simulated;
  // see GraphQuirks in sim/record.h.
  if (CudaVersion() < 12050) {
    EXPECT_THAT(Warnings(kTrace), HasSubstr("have no record: 1"));
  } else if (CudaVersion() < 13010) {
    EXPECT_EQ(FinishedKernels("node"), 4);
    EXPECT_THAT(Warnings(kTrace), HasSubstr("is not attributed to a scope"));
  } else {
    EXPECT_EQ(scopes.at("second")["gpu_ops"], 2);
    EXPECT_EQ(Warnings(kTrace), "");
  }
}

TEST_F(Sharing, WholeGraphTracingPersistsInLaterWindows) {
  const uint32_t stream = nvsim::CreateStream(/*non_blocking=*/true);
  const uint32_t graph = CaptureGraph(stream, /*kernels=*/2);
  for (const Graphs graphs : {Graphs::kWhole, Graphs::kNodes}) {
    options_.graphs = graphs;
    Start();
    ReplayInScope("replay", graph, stream);
    stop();
  }
  EXPECT_EQ(ReportRows(kTrace, "graphs").at(0)["count"], 2);
  EXPECT_THAT(Warnings(kTrace), HasSubstr("graphs are recorded whole"));
}

// A warm-up starts CUPTI ahead of start(). The Python module gpuprof.torch uses
// it.
TEST_F(Sharing, AWarmUpStartsCuptiAndLeavesNothingInTheTrace) {
  ASSERT_EQ(gpuprof_detail_warm_up(nullptr, 0).code, GPUPROF_OK);
  EXPECT_TRUE(nvsim::GetTracer()->IsEnabled(nvsim::Kind::kKernel));
  LaunchInScope("warm-up", 100);
  // start() must reuse the warm-up's subscription, so make a new one fail.
  SetEnv("NVSIM_FAIL_cuptiSubscribe", "999");
  Start();
  LaunchInScope("kernel", 3);
  stop();
  EXPECT_FALSE(nvsim::GetTracer()->IsSubscribed());
  ExpectInScope("kernel", 3);
  EXPECT_EQ(Overview(kTrace)["gpu_ops"], 3);
  EXPECT_EQ(GpuRecords(kTrace).devices.size(), 2);
  EXPECT_EQ(Warnings(kTrace), "");
}

TEST_F(Sharing, AWarmUpWithoutAWindowUnsubscribes) {
  gpuprof_detail_warm_up(nullptr, 0);
  Launch();
  gpuprof_detail_end_warm_up();
  EXPECT_FALSE(nvsim::GetTracer()->IsSubscribed());
}

}  // namespace
}  // namespace gpuprof::test
