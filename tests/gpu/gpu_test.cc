// Tests recording through the CUDA runtime on a real GPU. The assertions use
// only the counts, sizes and kinds of the work that each test submits, so they
// hold on any GPU and on the simulator.
//
// A window is one period of recording, from start() to stop(). Fill() launches
// its kernel inside a scope named "fill". WorkSize(a, b) is a in an ordinary
// run, and b in a soak run, the long form of the tests (./dev soak).
#include "gpu/gpu_test.h"

#include <cuda_runtime.h>

#include <atomic>
#include <thread>

#include "gpu/kernels.h"
#include "gpuprof/gpuprof.hpp"
#include "support/process.h"
#include "support/read_back.h"

#define ASSERT_CUDA(call) ASSERT_EQ(call, cudaSuccess)

namespace gpuprof::test {
namespace {

using format::MemoryKind;
using format::SyncKind;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;

constexpr int kThreads = 128;
constexpr int kBlocks = 2048;
constexpr size_t kBytes = sizeof(int) * kThreads * kBlocks;

class Gpu : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped()) return;
    ASSERT_CUDA(cudaMalloc(&values_, kBytes));
    ASSERT_CUDA(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    options_.gpu_wait = std::chrono::seconds(10);
  }

  void Start() { ASSERT_TRUE(start(options_).ok()); }

  // Builds graph_ from a memset followed by `kernels` kernels.
  void BuildGraph(int kernels, int blocks) {
    cudaGraph_t graph = nullptr;
    ASSERT_CUDA(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal));
    ASSERT_CUDA(cudaMemsetAsync(values_, 0, sizeof(int), stream_));
    for (int i = 0; i < kernels; ++i) {
      Fill(values_, blocks, kThreads, 0, stream_);
    }
    ASSERT_CUDA(cudaStreamEndCapture(stream_, &graph));
    ASSERT_CUDA(cudaGraphInstantiate(&graph_, graph, 0));
  }

  // Launches graph_ `times` times, each in a scope named "replay", and waits
  // for the stream after every 100 launches and at the end.
  void Replay(int64_t times) {
    for (int64_t i = 1; i <= times; ++i) {
      GPUPROF_SCOPE("replay");
      ASSERT_CUDA(cudaGraphLaunch(graph_, stream_));
      if (i % 100 == 0 || i == times) {
        ASSERT_CUDA(cudaStreamSynchronize(stream_));
      }
    }
  }

  // Builds a graph of three nodes (a memset and two kernels), replays it three
  // times, and stops recording.
  void RunGraph() {
    BuildGraph(2, kBlocks);
    Replay(3);
    stop();
  }

  int* values_ = nullptr;
  cudaStream_t stream_ = nullptr;
  cudaGraphExec_t graph_ = nullptr;
};

TEST_F(Gpu, AKernelKeepsItsLaunchConfigurationAndDevice) {
  Start();
  Fill(values_, dim3(4, 3, 2), kThreads, 512);
  stop();  // Without synchronising first.
  const GpuRecords got(kTrace);
  ASSERT_EQ(got.kernels.size(), 1);
  const format::Kernel& kernel = got.kernels[0];
  EXPECT_EQ(got.names[kernel.name], kFillName);
  EXPECT_THAT(kernel.grid, ElementsAre(4, 3, 2));
  EXPECT_THAT(kernel.block, ElementsAre(kThreads, 1, 1));
  EXPECT_EQ(kernel.dynamic_shared_bytes, 512);
  EXPECT_GT(kernel.registers_per_thread, 0);
  EXPECT_THAT(got.devices.at(kernel.stream_id.device).uuid,
              testing::MatchesRegex("(GPU|MIG)-[0-9a-f-]{36}"));
  EXPECT_EQ(Overview(kTrace)["invalid_gpu_records"], 0);
}

TEST_F(Gpu, EveryLaunchOfEveryThreadIsAttributedToItsScope) {
  constexpr int kLaunches = 5000;
  Start();
  const auto launch = [this](const char* name, int times) {
    for (int i = 0; i < times; ++i) {
      GPUPROF_SCOPE_DYNAMIC(name);
      Fill(values_, 1, kThreads);
    }
  };
  std::thread other(launch, "other", kLaunches + 1);
  launch("main", kLaunches);
  other.join();
  ASSERT_CUDA(cudaDeviceSynchronize());
  stop();
  const auto scopes = RowsByName(kTrace, "scopes");
  EXPECT_EQ(scopes.at("main")["gpu_ops"], kLaunches);
  EXPECT_EQ(scopes.at("other")["gpu_ops"], kLaunches + 1);
  EXPECT_EQ(scopes.at("fill")["gpu_ns"],
            RowsByName(kTrace, "kernels").at(kFillName)["total_ns"]);
  EXPECT_EQ(RowsByName(kTrace, "api").at("cudaLaunchKernel")["count"],
            2 * kLaunches + 1);
}

TEST_F(Gpu, CopiesKeepTheirKindsAndBytes) {
  std::vector<char> pageable(kBytes);
  void* pinned = nullptr;
  ASSERT_CUDA(cudaHostAlloc(&pinned, kBytes, cudaHostAllocDefault));
  Start();
  {
    GPUPROF_SCOPE("copies");
    ASSERT_CUDA(cudaMemcpyAsync(values_, pinned, kBytes, cudaMemcpyHostToDevice,
                                stream_));
    ASSERT_CUDA(cudaMemsetAsync(values_, 1, kBytes / 2, stream_));
    ASSERT_CUDA(cudaStreamSynchronize(stream_));
    ASSERT_CUDA(cudaMemcpy(pageable.data(), values_, kBytes / 4,
                           cudaMemcpyDeviceToHost));
  }
  stop();
  EXPECT_EQ(pageable[0], 1);
  const auto copies = RowsByName(kTrace, "copies");
  EXPECT_EQ(copies.at("HtoD")["bytes"], kBytes);
  EXPECT_EQ(copies.at("memset")["bytes"], kBytes / 2);
  EXPECT_EQ(copies.at("DtoH")["bytes"], kBytes / 4);
  EXPECT_EQ(RowsByName(kTrace, "scopes").at("copies")["gpu_ops"], 3);
  const GpuRecords got(kTrace);
  EXPECT_EQ(got.copies.front().source_memory, MemoryKind::kPinned);
  EXPECT_EQ(got.copies.back().destination_memory, MemoryKind::kPageable);
}

TEST_F(Gpu, APeerCopyRecordsBothDevices) {
  int reachable = 0;
  if (gpus_ > 1) {
    ASSERT_CUDA(cudaDeviceCanAccessPeer(&reachable, 0, 1));
  }
  if (reachable == 0) {
    GTEST_SKIP() << "there are no two GPUs that reach each other";
  }
  void* remote = nullptr;
  ASSERT_CUDA(cudaDeviceEnablePeerAccess(1, 0));
  ASSERT_CUDA(cudaSetDevice(1));
  ASSERT_CUDA(cudaMalloc(&remote, kBytes));
  ASSERT_CUDA(cudaSetDevice(0));
  Start();
  {
    GPUPROF_SCOPE("peer");
    ASSERT_CUDA(cudaMemcpyPeerAsync(remote, 1, values_, 0, kBytes, stream_));
  }
  stop();
  const format::Copy copy = GpuRecords(kTrace).copies.at(0);
  EXPECT_EQ(copy.kind, format::CopyKind::kPtoP);
  EXPECT_EQ(copy.source_device, 0);
  EXPECT_EQ(copy.destination_device, 1);
  EXPECT_EQ(RowsByName(kTrace, "scopes").at("peer")["gpu_ops"], 1);
}

TEST_F(Gpu, FullDetailRecordsSynchronizationEventsAndAllocations) {
  options_.gpu_detail = GpuDetail::kFull;
  Start();
  cudaEvent_t event = nullptr;
  void* memory = nullptr;
  ASSERT_CUDA(cudaMalloc(&memory, kBytes));
  ASSERT_CUDA(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  Fill(values_, kBlocks, kThreads);
  ASSERT_CUDA(cudaEventRecord(event, nullptr));
  ASSERT_CUDA(cudaStreamWaitEvent(stream_, event, 0));
  ASSERT_CUDA(cudaStreamSynchronize(stream_));
  ASSERT_CUDA(cudaDeviceSynchronize());
  ASSERT_CUDA(cudaFree(memory));
  stop();
  const GpuRecords got(kTrace);
  for (const SyncKind kind :
       {SyncKind::kEventRecord, SyncKind::kStreamWaitEvent,
        SyncKind::kStreamSynchronize, SyncKind::kContextSynchronize}) {
    EXPECT_THAT(got.syncs, Contains(Field(&format::Sync::kind, kind)));
  }
  for (const bool is_free : {false, true}) {
    EXPECT_THAT(got.allocations,
                Contains(testing::FieldsAre(
                    testing::_, testing::_, is_free, MemoryKind::kDevice,
                    reinterpret_cast<uintptr_t>(memory), kBytes, testing::_,
                    testing::_, testing::_, testing::_)));
  }
}

TEST_F(Gpu, GraphNodesAreAttributedToTheLaunchAndTheCapture) {
  Start();
  RunGraph();
  const auto scopes = RowsByName(kTrace, "scopes");
  EXPECT_EQ(scopes.at("replay")["gpu_ops"], 9);
  // Each of the two "fill" scopes of the capture gets its kernel's 3 replays.
  EXPECT_EQ(scopes.at("fill")["gpu_ops"], 6);
  EXPECT_EQ(scopes.at("fill")["replays"], 6);
  EXPECT_EQ(RowsByName(kTrace, "kernels").at(kFillName)["count"], 6);
}

// The arrays are far larger than any L2 cache, so the triad cannot beat the
// DRAM.
TEST_F(Gpu, DeclaredWorkStaysUnderTheRoofline) {
  const int count = SimulatedCuda() == 0 ? 1 << 27 : 1 << 10;
  float* arrays = nullptr;
  ASSERT_CUDA(cudaMalloc(&arrays, 3 * sizeof(float) * count));
  Start();
  for (int i = 0; i < 10; ++i) {
    GPUPROF_SCOPE("triad", bytes(12.0 * count), flops<float>(2.0 * count));
    Triad(arrays, count);
  }
  stop();
  ASSERT_CUDA(cudaFree(arrays));
  const auto roofline = RowsByName(kTrace, "roofline");
  const Row& row = roofline.at("triad");
  EXPECT_EQ(row["count"], 10);
  EXPECT_EQ(row.Get<std::string>("roof"), "bandwidth");
  EXPECT_LT(row.Get<double>("roof_share"), 1);
  EXPECT_GT(row.Get<double>("roof_share"), SimulatedCuda() == 0 ? 0.3 : 0);
}

TEST_F(Gpu, AGraphCanBeRecordedWhole) {
  options_.graphs = Graphs::kWhole;
  Start();
  RunGraph();
  EXPECT_EQ(RowsByName(kTrace, "scopes").at("replay")["gpu_ops"], 3);
  EXPECT_EQ(ReportRows(kTrace, "graphs").at(0)["count"], 3);
  EXPECT_TRUE(RowsByName(kTrace, "kernels").empty());
}

TEST_F(Gpu, ManagedMemoryMigrationsAreRecorded) {
  Start();
  int* managed = nullptr;
  ASSERT_CUDA(cudaMallocManaged(&managed, kBytes));
  std::fill_n(managed, kBytes / sizeof(int), 1);
  Fill(managed, kBlocks, kThreads);
  ASSERT_CUDA(cudaDeviceSynchronize());
  stop();
  if (const std::string warnings = Warnings(kTrace); !warnings.empty()) {
    ASSERT_THAT(warnings, testing::StartsWith("unified-memory"));
    GTEST_SKIP() << warnings;
  }
  EXPECT_GE(RowsByName(kTrace, "copies").at("UVM_HtoD")["bytes"], kBytes);
  EXPECT_THAT(GpuRecords(kTrace).page_events,
              Contains(Field(&format::PageEvent::kind,
                             format::PageEventKind::kGpuFault)));
}

TEST_F(Gpu, UnifiedMemoryIsRecordedOnlyIfTheProgramHasAllocatedIt) {
  // Records a window, and returns whether unified-memory activity was enabled.
  const auto records_it = [this] {
    Start();
    Fill(values_, kBlocks, kThreads);
    stop();
    return Warnings(kTrace, "page-faults").find("No managed memory") ==
           std::string::npos;
  };
  EXPECT_FALSE(records_it());
  void* managed = nullptr;
  // gpuprof is not recording now, so it has to find this memory later among the
  // mappings of the process. It ignores mappings of up to 4 MiB, so this one
  // has 8 MiB. If the GPU cannot record unified memory, a warning is enough.
  ASSERT_CUDA(cudaMallocManaged(&managed, 8 * kBytes));
  EXPECT_TRUE(records_it() || !Warnings(kTrace).empty());
}

TEST_F(Gpu, RecordsInEveryWindow) {
  for (int window = 0; window < 5; ++window) {
    Start();
    Fill(values_, kBlocks, kThreads);
    stop();
    Fill(values_, kBlocks, kThreads);
    ASSERT_CUDA(cudaDeviceSynchronize());
  }
  EXPECT_EQ(RowsByName(kTrace, "scopes").at("fill")["gpu_ops"], 5);
  EXPECT_EQ(Overview(kTrace)["gpu_ops"], 5);
}

TEST_F(Gpu, SurvivesManyReplaysOfAGraphBuiltBeforeStart) {
  constexpr int kKernels = 50;
  const int64_t replays = WorkSize(10'000, 1'000'000);
  const auto free_gpu_bytes = [] {
    size_t free = 0;
    size_t total = 0;
    EXPECT_EQ(cudaMemGetInfo(&free, &total), cudaSuccess);
    return static_cast<int64_t>(free);
  };
  BuildGraph(kKernels, 1);
  Start();
  Replay(replays / 10);
  const int64_t free_before = free_gpu_bytes();
  const MemoryGrowth memory;
  Replay(replays - replays / 10);
  EXPECT_LE(memory.growth(), static_cast<int64_t>(options_.gpu_buffer));
  EXPECT_LE(free_before - free_gpu_bytes(), 64 * kMiB);
  stop();
  const Row overview = Overview(kTrace);
  // Each replay runs the kernels and one memset.
  const int64_t emitted = replays * (kKernels + 1);
  EXPECT_LE(overview["gpu_ops"], emitted);
  // The dropped records may include API calls, so the sum can be larger.
  EXPECT_GE(overview["gpu_ops"] + overview["dropped_gpu_records"], emitted);
  EXPECT_EQ(overview["invalid_gpu_records"], 0);
}

TEST_F(Gpu, SurvivesStartingAndStoppingDuringGraphReplay) {
  const int64_t windows = WorkSize(50, 500);
  BuildGraph(2, 1);
  {
    std::atomic<int64_t> rounds = 0;
    const std::jthread replayer([&](const std::stop_token& done) {
      for (; !done.stop_requested(); ++rounds) Replay(10);
    });
    for (int64_t window = 0; window < windows; ++window) {
      Start();
      // Wait until one whole call of Replay lies inside the window, however
      // busy the machine is.
      const int64_t before = rounds;
      ASSERT_TRUE(Eventually([&] { return rounds >= before + 2; }));
      ASSERT_TRUE(stop().ok());
    }
  }
  ASSERT_CUDA(cudaDeviceSynchronize());
  const Row overview = Overview(kTrace);
  EXPECT_EQ(overview["windows"], windows);
  EXPECT_GE(overview["gpu_ops"], windows);
  EXPECT_EQ(overview["launches_without_work"], 0);
  // The only acceptable problem is this known CUPTI bug.
  if (!overview.IsMissing("gpu_problem")) {
    EXPECT_THAT(
        overview.Get<std::string>("gpu_problem"),
        testing::EndsWith("before 13.1 update 1 gives graph launches wrong "
                          "correlation ids after a process's first window"));
  }
}

}  // namespace
}  // namespace gpuprof::test
