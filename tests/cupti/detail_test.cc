// Tests the levels of the option gpu_detail: which activity kinds each level
// enables in the simulated CUPTI, and what ends up in the trace.
//
// A window is one period of recording, from start() to stop(). GetTracer() is
// the simulated CUPTI, and CudaVersion() is 12050 for CUDA 12.5. The levels are
// "kernels", "standard" (the default) and "full".
#include <chrono>
#include <thread>

#include "cupti/cupti_test.h"

namespace gpuprof::test {
namespace {

using nvsim::ApiCall;
using nvsim::GetTracer;
using nvsim::Kind;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

class Detail : public CuptiTest {
 protected:
  // Runs a scope "step" with a 64-byte allocation, one kernel, ten
  // cudaEventQuery calls and a synchronization.
  static void RunStep() {
    GPUPROF_SCOPE("step");
    void* memory =
        nvsim::Allocate(ApiCall("cudaMalloc_v3020"), 64, nvsim::kDevice);
    Launch();
    for (int i = 0; i < 10; ++i) const ApiCall poll("cudaEventQuery_v3020");
    Synchronize();
    nvsim::Free(ApiCall("cudaFree_v3020"), memory);
  }

  // Allocates 4096 managed bytes and runs a kernel. A simulated kernel migrates
  // all managed memory that is still on the host.
  static void UseManagedMemory() {
    nvsim::Allocate(ApiCall("cudaMallocManaged_v6000"), 4096, nvsim::kManaged);
    Launch();
    Synchronize();
  }
};

// Warnings(kTrace, name) returns the warnings of one report of `gpuprof stats`.
// A report whose data needs a higher level names that level in its warning.
TEST_F(Detail, StandardEnablesNothingThatCouldChangeScheduling) {
  Start();
  RunStep();
  for (const Kind kind : {Kind::kSynchronization, Kind::kCudaEvent,
                          Kind::kMemory, Kind::kUnifiedMemory}) {
    EXPECT_FALSE(GetTracer()->IsEnabled(kind)) << static_cast<int>(kind);
  }
  // Before 12.5, CUPTI cannot turn off the records of a single function.
  // gpuprof then receives the cudaEventQuery records, and leaves them out of
  // the trace.
  EXPECT_EQ(GetTracer()->RecordsCall("cudaEventQuery_v3020"),
            CudaVersion() < 12050);
  // Values of CUpti_ActivityAttribute. gpuprof sets kZeroedBuffers while it
  // records. kPerThreadBuffers keeps its default, which is 1 from CUDA 13 on.
  constexpr uint32_t kZeroedBuffers = 5;
  constexpr uint32_t kPerThreadBuffers = 9;
  EXPECT_EQ(GetTracer()->Attribute(kZeroedBuffers), 1);
  EXPECT_EQ(GetTracer()->Attribute(kPerThreadBuffers), CudaVersion() >= 13000);
  stop();
  EXPECT_EQ(GetTracer()->Attribute(kZeroedBuffers), 0);
  EXPECT_THAT(RowsByName(kTrace, "api"),
              ElementsAre(Key("cudaDeviceSynchronize"), Key("cudaFree"),
                          Key("cudaLaunchKernel"), Key("cudaMalloc")));
  EXPECT_EQ(RowsByName(kTrace, "scopes").at("step")["gpu_ns"], kKernelNs);
  EXPECT_EQ(Warnings(kTrace), "");
  EXPECT_THAT(Warnings(kTrace, "memory"), HasSubstr("GPUPROF_GPU_DETAIL=full"));
  EXPECT_THAT(Warnings(kTrace, "page-faults"),
              HasSubstr("GPUPROF_GPU_DETAIL=full"));
}

TEST_F(Detail, KernelsRecordsOnlyGpuWorkAndAttributesNothingToScopes) {
  SetEnv("GPUPROF_GPU_DETAIL", "kernels");
  Start();
  RunStep();
  EXPECT_FALSE(GetTracer()->IsEnabled(Kind::kRuntime));
  EXPECT_FALSE(GetTracer()->IsEnabled(Kind::kDriver));
  UseManagedMemory();
  EXPECT_FALSE(GetTracer()->IsEnabled(Kind::kUnifiedMemory));
  stop();
  EXPECT_EQ(FinishedKernels("kernel"), 2);
  EXPECT_TRUE(RowsByName(kTrace, "scopes").at("step").IsMissing("gpu_ns"));
  EXPECT_EQ(Warnings(kTrace), "");
  EXPECT_THAT(Warnings(kTrace, "api"),
              HasSubstr("GPUPROF_GPU_DETAIL=standard"));
  EXPECT_TRUE(ReportRows(kTrace, "critical-path").empty());
  EXPECT_THAT(AdviceResult(kTrace).text,
              HasSubstr("GPUPROF_GPU_DETAIL=standard"));
}

TEST_F(Detail, FullAddsAllCallsAllocationsAndSynchronization) {
  options_.gpu_detail = GpuDetail::kFull;
  Start();
  RunStep();
  EXPECT_TRUE(GetTracer()->IsEnabled(Kind::kCudaEvent));
  EXPECT_TRUE(GetTracer()->IsEnabled(Kind::kUnifiedMemory));
  // A CUpti_ActivityAttribute, 1 by default, that makes CUPTI also record
  // queries that return "not ready". gpuprof clears it, which CUPTI allows from
  // 12.8 on.
  constexpr uint32_t kAllSyncRecords = 16;
  EXPECT_EQ(GetTracer()->Attribute(kAllSyncRecords), CudaVersion() < 12080);
  stop();
  EXPECT_EQ(RowsByName(kTrace, "api").at("cudaEventQuery")["count"], 10);
  EXPECT_EQ(ReportRows(kTrace, "memory").at(0)["peak_bytes"], 64);
  EXPECT_EQ(GpuRecords(kTrace).syncs.size(), 1);
  EXPECT_EQ(Warnings(kTrace, "memory"), "");
}

// The first window enables unified-memory records only when the program
// allocates managed memory. The second window enables them from its start,
// because the process has used managed memory by then.
TEST_F(Detail, StandardRecordsMigrationsAfterTheFirstManagedAllocation) {
  for (int window = 0; window < 2; ++window) {
    Start();
    Launch();
    EXPECT_EQ(GetTracer()->IsEnabled(Kind::kUnifiedMemory), window == 1);
    UseManagedMemory();
    stop();
  }
  EXPECT_EQ(RowsByName(kTrace, "copies").at("UVM_HtoD")["bytes"], 2 * 4096);
  EXPECT_EQ(Warnings(kTrace, "unified-memory"), "");
}

TEST_F(Detail, StandardFindsManagedMemoryFromBeforeTheRecording) {
  // gpuprof looks for earlier managed memory among the mappings of the process,
  // and ignores those of up to 4 MiB.
  constexpr size_t kBytes = size_t{8} << 20;
  nvsim::Allocate(ApiCall("cudaMallocManaged_v6000"), kBytes, nvsim::kManaged);
  Start();
  Launch();
  stop();
  EXPECT_EQ(RowsByName(kTrace, "copies").at("UVM_HtoD")["bytes"], kBytes);
}

TEST_F(Detail, ManagedMemoryMayBeTheProgramsFirstUseOfCuda) {
  Start();
  UseManagedMemory();
  stop();
  EXPECT_EQ(RowsByName(kTrace, "copies").at("UVM_HtoD")["bytes"], 4096);
}

}  // namespace
}  // namespace gpuprof::test
