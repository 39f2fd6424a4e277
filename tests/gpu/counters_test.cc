// Tests hardware counters on a real GPU or on the simulator. The kernel is a
// STREAM triad, whose FLOPs and bytes per element are known, and which is
// limited by memory bandwidth on any GPU.
#include <cuda_runtime.h>

#include "gpu/gpu_test.h"
#include "gpu/kernels.h"
#include "gpuprof/gpuprof.hpp"
#include "support/process.h"
#include "support/read_back.h"

namespace gpuprof::test {
namespace {

// Far more data than any GPU's cache holds.
constexpr int kElements = 1 << 26;

class Counters : public GpuTest {
 protected:
  void SetUp() override {
    // The test must not be skipped on the simulator of CUDA 13.0, the only
    // simulator with hardware counters. The exception is a build with a
    // sanitizer, in which gpuprof collects no counters.
    may_skip_ = SimulatedCuda() != 13000 || kSanitized;
    GpuTest::SetUp();
    if (IsSkipped()) return;
    ASSERT_EQ(cudaMalloc(&arrays_, 3 * sizeof(float) * kElements), cudaSuccess);
  }

  // Records `launches` launches of the triad into the file kTrace. Skips the
  // test if a warning says that counters are unavailable on this machine.
  void Record(int launches) {
    ASSERT_TRUE(start(options_).ok());
    for (int i = 0; i < launches; ++i) Triad(arrays_, kElements);
    ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    stop();
    const std::string warnings = Warnings(kTrace);
    for (const char* reason :
         {"may not read", "the CUPTI of CUDA", "before CUDA", "sanitizer"}) {
      if (warnings.find(reason) != std::string::npos) GTEST_SKIP() << warnings;
    }
  }

 private:
  float* arrays_ = nullptr;
};

TEST_F(Counters, ATriadHasTheExpectedFlopsAndBytes) {
  options_.metrics = "roofline,limits";
  // CONTEXT:STREAM:NAME:INVOCATION, which selects the second and third launch.
  options_.kernels = "::Triad:[23]";
  // Lets CUPTI run a kernel several times, to collect all the metrics.
  options_.replay = true;
  Record(4);
  if (IsSkipped()) return;
  const Row roof = RowsByName(kTrace, "roofline").at(kTriadName);
  EXPECT_EQ(roof["count"], 2);
  EXPECT_EQ(roof.Get<std::string>("precision"), "fp32");
  // Two launches, each with one FMA (2 FLOPs) and 12 bytes per element.
  EXPECT_EQ(roof["flops"], int64_t{2} * 2 * kElements);
  EXPECT_NEAR(static_cast<double>(roof["bytes"]) / (2.0 * 12 * kElements), 1,
              0.1);
  EXPECT_EQ(roof.Get<std::string>("roof"), "bandwidth");
  EXPECT_EQ(
      RowsByName(kTrace, "limits").at(kTriadName).Get<std::string>("limit"),
      "bandwidth");
  // Kernel replay must neither add kernel records nor invalidate them.
  EXPECT_EQ(RowsByName(kTrace, "kernels").at(kTriadName)["count"], 4);
  EXPECT_EQ(Overview(kTrace)["invalid_gpu_records"], 0);
}

TEST_F(Counters, ATriadStallsOnMemoryLoads) {
  options_.sample_pc = true;
  Record(200);
  if (IsSkipped()) return;
  const Row top = ReportRows(kTrace, "stalls").at(0);
  EXPECT_EQ(top.Get<std::string>("name"), kTriadName);
  EXPECT_EQ(top.Get<std::string>("reason"), "long_scoreboard");
  EXPECT_EQ(RowsByName(kTrace, "kernels").at(kTriadName)["count"], 200);
}

TEST_F(Counters, ATriadKeepsTheSmsAndTheMemoryBusy) {
  options_.sample_gpu = true;
  Record(200);
  if (IsSkipped()) return;
  // Each row is a time bin, with shares from 0 to 1.
  const std::vector<Row> bins = ReportRows(kTrace, "activity");
  const Row& middle = bins.at(bins.size() / 2);
  EXPECT_GT(middle.Get<double>("sm_active"), 0.5);
  EXPECT_GT(middle.Get<double>("dram_active"), 0.25);
  // The samples must be on the clock of the other records.
  EXPECT_EQ(Overview(kTrace)["invalid_gpu_records"], 0);
}

}  // namespace
}  // namespace gpuprof::test
