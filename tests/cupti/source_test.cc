// Tests the life cycle of the CUPTI source on the simulator: subscribing,
// keeping up with many records, stopping, and reporting why CUPTI is
// unavailable. The expected counts and durations are those of the simulated
// launches.
//
// A source is a part of the recorder that collects one kind of data. A window
// is one period of recording, from start() to stop(). The NVSIM_* variables
// control the simulator; docs/testing.md lists them.
#include <dlfcn.h>

#include <chrono>
#include <thread>

#include "absl/strings/match.h"
#include "cupti/cupti_test.h"
#include "support/process.h"

namespace gpuprof::test {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using testing::HasSubstr;
using Source = CuptiTest;

// CTest also runs these tests with copies of libgpuprof.so built from other
// CUPTI headers, by putting a folder sim/gpuprof-* on LD_LIBRARY_PATH. This
// checks that such a run really loads its copy.
TEST_F(Source, LoadsTheLibraryBuildThatTheTestSelected) {
  Dl_info library = {};
  ASSERT_NE(dladdr(dlsym(RTLD_DEFAULT, "gpuprof_start"), &library), 0);
  EXPECT_EQ(absl::StrContains(library.dli_fname, "/sim/gpuprof-"),
            absl::StrContains(
                absl::NullSafeStringView(std::getenv("LD_LIBRARY_PATH")),
                "/sim/gpuprof-"))
      << library.dli_fname;
}

TEST_F(Source, StartDoesNotInitialiseCudaAndStopUnsubscribes) {
  Start();
  EXPECT_TRUE(nvsim::GetTracer()->IsSubscribed());
  stop();
  EXPECT_FALSE(nvsim::IsInitialised());
  EXPECT_FALSE(nvsim::GetTracer()->IsSubscribed());
  EXPECT_FALSE(nvsim::GetTracer()->IsEnabled(nvsim::Kind::kRuntime));
  EXPECT_EQ(Warnings(kTrace), "");
}

TEST_F(Source, AttachesAfterCudaInitAndReattaches) {
  Launch("unrecorded");
  for (const char* name : {"first", "second", "first"}) {
    Start();
    LaunchInScope(name, 5);
    stop();
    Launch("unrecorded");
  }
  ExpectInScope("first", 10);
  ExpectInScope("second", 5);
  const GpuRecords got(kTrace);
  EXPECT_EQ(got.kernels.size(), 15);
  EXPECT_EQ(got.devices.size(), 2);
  EXPECT_FALSE(got.streams.empty());
}

TEST_F(Source, ARecordThatRacesWithStopDoesNotAffectTheNextWindow) {
  Start();
  stop();
  // GetTracer() is the simulated CUPTI. This adds a kernel record although
  // kernel records are now disabled.
  nvsim::GetTracer()->Add({});
  Start();
  LaunchInScope("kernel", 3);
  stop();
  ExpectInScope("kernel", 3);
}

// CUPTI's 32-bit correlation ids start 4096 below their wraparound. Each
// runtime call also makes a driver call, which the report "api" must not list.
TEST_F(Source, HandlesManyThreadsAndCorrelationIdWraparound) {
  constexpr int kLaunches = 10'000;
  SetEnv("NVSIM_FIRST_CORRELATION", "0xFFFFF000");
  SetEnv("NVSIM_NESTED_DRIVER_CALLS", "1");
  Start();
  {
    const std::jthread a(LaunchInScope, "a", kLaunches);
    const std::jthread b(LaunchInScope, "b", kLaunches + 1);
    LaunchInScope("c", kLaunches + 2);
  }
  stop();
  ExpectInScope("a", kLaunches);
  ExpectInScope("b", kLaunches + 1);
  ExpectInScope("c", kLaunches + 2);
  EXPECT_THAT(RowsByName(kTrace, "api"),
              testing::ElementsAre(testing::Key("cudaLaunchKernel")));
}

TEST_F(Source, ManyThreadsDoNotExhaustASmallBufferLimit) {
  options_.gpu_buffer = 1 << 20;
  options_.flush_interval = 3600s;
  Start();
  for (int i = 0; i < 100; ++i) std::thread(LaunchInScope, "kernel", 1).join();
  stop();
  ExpectInScope("kernel", 100);
}

TEST_F(Source, KeptPlusDroppedEqualsEmitted) {
  constexpr int kKernels = 5000;
  SetEnv("NVSIM_NO_WORKER", "1");  // No buffer is returned before stop().
  SetEnv("NVSIM_UNREQUESTED_RECORDS", "0");
  options_.gpu_buffer = 256 << 10;
  options_.flush_interval = 3600s;
  Start();
  for (int i = 0; i < kKernels; ++i) {
    nvsim::Emit({.start = nvsim::Now(),
                 .end = nvsim::Now() + 10,
                 .complete_at_once = true});
  }
  stop();
  const Row overview = Overview(kTrace);
  EXPECT_GT(overview["dropped_gpu_records"], 0);
  EXPECT_EQ(overview["gpu_ops"] + overview["dropped_gpu_records"] +
                overview["invalid_gpu_records"],
            kKernels);
}

TEST_F(Source, StopWaitsForRunningWork) {
  options_.gpu_wait = 60s;
  Start();
  Launch("slow", kBlocksPerSecond / 5);
  stop();
  EXPECT_EQ(RowsByName(kTrace, "kernels").at("slow")["total_ns"],
            200'000'000 + nvsim::kKernelBaseNs);
}

TEST_F(Source, StopTimesOutOnWorkThatDoesNotEnd) {
  options_.gpu_wait = 10ms;
  Start();
  LaunchInScope("quick");
  Synchronize();
  LaunchStuck();
  stop();
  ExpectInScope("quick", 1);
  EXPECT_EQ(Overview(kTrace)["gpu_ops"], 1);
  // The column "open" counts kernels that were launched and have not finished.
  EXPECT_EQ(RowsByName(kTrace, "kernels").at("stuck")["open"], 1);
  EXPECT_EQ(Warnings(kTrace), "");
}

// With the option `ring`, the trace stays in a ring buffer in memory until a
// snapshot saves it to a file.
TEST_F(Source, FlushAndSnapshotIncludeFinishedWork) {
  options_.ring = 1 << 20;
  Start();
  LaunchInScope("kernel", 3);
  Synchronize();
  ASSERT_TRUE(snapshot(kTrace).ok());
  ExpectInScope("kernel", 3);
}

TEST_F(Source, ADeviceResetLosesNothing) {
  Start();
  LaunchInScope("kernel", 3);
  Synchronize();
  {
    const nvsim::ApiCall call("cudaDeviceReset_v3020");
    nvsim::ResetDevice();
  }
  stop();
  ExpectInScope("kernel", 3);
}

TEST_F(Source, ExitWithoutStopFlushesBeforeCudaShutsDown) {
  const int status = RunInChild([this] {
    Start();
    LaunchInScope("kernel", 3);
    std::exit(0);
  });
  EXPECT_EQ(status, 0);
  ExpectInScope("kernel", 3);
  EXPECT_TRUE(Overview(kTrace).Get<bool>("finished"));
}

TEST_F(Source, AForkedChildDoesNotCallCupti) {
  Start();
  LaunchInScope("kernel");
  const int status = RunInChild([this] {
    IgnoreLeaks();  // The child leaks what the parent's threads owned.
    options_.output = "child.gpuprof";
    std::exit(start(options_).ok() ? 0 : 1);
  });
  EXPECT_EQ(status, 0);
  LaunchInScope("kernel");
  stop();
  ExpectInScope("kernel", 2);
  EXPECT_THAT(Warnings("child.gpuprof"), HasSubstr("forked"));
}

TEST_F(Source, AFatalCuptiErrorEndsOnlyGpuRecording) {
  Start();
  if (CudaVersion() < 12020) {
    GTEST_SKIP() << "this CUPTI has no state callbacks";
  }
  LaunchInScope("before", 3);
  Synchronize();
  flush();
  LaunchInScope("lost");
  nvsim::GetTracer()->FailFatally("the device fell off the bus");
  // Outlast the 20 ms in which the simulator still tolerates calls into CUPTI.
  std::this_thread::sleep_for(50ms);
  LaunchInScope("after");
  stop();
  Start();
  stop();
  ExpectInScope("before", 3);
  EXPECT_EQ(RowsByName(kTrace, "scopes").at("after")["count"], 1);
  EXPECT_TRUE(RowsByName(kTrace, "scopes").at("after").IsMissing("gpu_ops"));
  EXPECT_GE(Overview(kTrace)["lost_gpu_buffers"], 1);
  EXPECT_THAT(Warnings(kTrace),
              HasSubstr("incomplete: CUPTI shut down after a fatal error: the "
                        "device fell off the bus"));
}

TEST_F(Source, OptionalKindsThatFailAreReportedAsMissing) {
  // 22 is the activity kind of peer copies. The values are the CUptiResult
  // codes that the functions return.
  SetEnv("NVSIM_FAIL_cuptiActivityEnable_22", "14");
  SetEnv("NVSIM_FAIL_cuptiActivityConfigureUnifiedMemoryCounter", "29");
  options_.gpu_detail = GpuDetail::kFull;
  Start();
  LaunchInScope("kernel");
  stop();
  ExpectInScope("kernel", 1);
  EXPECT_THAT(Warnings(kTrace), HasSubstr("CUPTI refused peer copies"));
  EXPECT_THAT(Warnings(kTrace),
              HasSubstr("unified-memory activity was not recorded"));
}

TEST_F(Source, TheFirstSubscriberKeepsCuptiUntilItUnsubscribes) {
  Start();
  void* cupti =
      dlopen(CudaVersion() < 13000 ? "libcupti.so.12" : "libcupti.so.13",
             RTLD_NOW | RTLD_NOLOAD);
  using Callback = void (*)(void*, int, uint32_t, const void*);
  const auto subscribe = reinterpret_cast<int (*)(void**, Callback, void*)>(
      dlsym(cupti, "cuptiSubscribe"));
  const auto unsubscribe =
      reinterpret_cast<int (*)(void*)>(dlsym(cupti, "cuptiUnsubscribe"));
  const Callback ignore = [](void*, int, uint32_t, const void*) {};
  void* other_tool = nullptr;

  constexpr int kMultipleSubscribers = 39;
  EXPECT_EQ(subscribe(&other_tool, ignore, nullptr), kMultipleSubscribers);
  LaunchInScope("ours first");
  stop();

  ASSERT_EQ(subscribe(&other_tool, ignore, nullptr), 0);
  Start();
  LaunchInScope("theirs first");
  stop();
  ASSERT_EQ(unsubscribe(other_tool), 0);

  Start();
  LaunchInScope("ours again");
  stop();
  ExpectInScope("ours first", 1);
  ExpectInScope("ours again", 1);
  const Row beside = RowsByName(kTrace, "scopes").at("theirs first");
  EXPECT_EQ(beside["count"], 1);
  EXPECT_TRUE(beside.IsMissing("gpu_ops"));
  EXPECT_THAT(Warnings(kTrace), HasSubstr("another tool holds CUPTI"));
}

// snapshot_on saves the ring buffer once the scope "request" exceeds 5 ms.
// output_path() is empty until then.
TEST_F(Source, ASnapshotForASlowScopeIncludesKernels) {
  options_.ring = 1 << 20;
  options_.snapshot_on = "request>5ms";
  options_.flush_interval = 3600s;
  Start();
  LaunchInScope("kernel", 3);
  Synchronize();
  GPUPROF_SCOPE("request");
  ASSERT_TRUE(Eventually([] { return !output_path().empty(); }));
  ExpectInScope("kernel", 3);
}

// A reason why CUPTI cannot be used. Setting the environment variable to
// `value` causes it, and gpuprof's warning must contain `explanation`.
struct Unavailability {
  const char* name;
  const char* variable;
  const char* value;
  const char* explanation;
};

void PrintTo(const Unavailability& reason, std::ostream* out) {
  *out << reason.name;
}

class CuptiUnavailable : public CuptiTest,
                         public testing::WithParamInterface<Unavailability> {};

TEST_P(CuptiUnavailable, IsReportedOnceAndScopesAreStillRecorded) {
  SetEnv(GetParam().variable, GetParam().value);
  testing::internal::CaptureStderr();
  for (int window = 0; window < 2; ++window) {
    Start();
    LaunchInScope("kernel");
    stop();
  }
  const std::string messages = testing::internal::GetCapturedStderr();
  EXPECT_THAT(messages, HasSubstr(GetParam().explanation));
  EXPECT_EQ(absl::c_count(messages, '\n'), 1) << messages;
  EXPECT_THAT(Warnings(kTrace), HasSubstr(GetParam().explanation));
  const Row scope = RowsByName(kTrace, "scopes").at("kernel");
  EXPECT_EQ(scope["count"], 2);
  EXPECT_TRUE(scope.IsMissing("gpu_ops"));
  EXPECT_TRUE(nvsim::GetTracer() == nullptr ||
              !nvsim::GetTracer()->IsSubscribed());
}

// NVSIM_FAIL_<function> makes that function return the given CUptiResult. A
// suffix limits it to one activity kind: 1 for copies, 10 for kernels.
constexpr Unavailability kReasons[] = {
    {"StubDriver", "NVSIM_DRIVER_VERSION", "0", "is a stub"},
    {"OldDriver", "NVSIM_DRIVER_VERSION", "11080",
     "too old: it runs CUDA 11.8"},
    {"NoLibrary", "GPUPROF_CUPTI_LIBRARY", "/no/libcupti.so",
     "/no/libcupti.so"},
    {"WrongLibrary", "GPUPROF_CUPTI_LIBRARY", "libm.so.6",
     "not a working CUPTI"},
    {"AnotherTool", "NVSIM_FAIL_cuptiSubscribe", "39",
     "another tool holds CUPTI"},
    {"NotInitialised", "NVSIM_FAIL_cuptiSubscribe", "15",
     "does not work with this driver"},
    {"Unknown", "NVSIM_FAIL_cuptiActivityRegisterCallbacks", "999",
     "CUPTI error 999"},
    {"NoPrivilege", "NVSIM_FAIL_cuptiActivityEnable_10", "35",
     "may not profile"},
    {"VirtualGpu", "NVSIM_FAIL_cuptiSubscribe", "40",
     "has not allowed profiling on this virtual GPU"},
    {"Busy", "NVSIM_FAIL_cuptiActivityEnable_1", "26",
     "another tool is profiling"},
};
INSTANTIATE_TEST_SUITE_P(All, CuptiUnavailable, testing::ValuesIn(kReasons));

}  // namespace
}  // namespace gpuprof::test
