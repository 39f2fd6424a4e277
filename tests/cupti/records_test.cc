// Tests the decoding of each kind of CUPTI activity record. A test emits
// records with chosen field values through the simulated CUPTI (tests/sim), and
// expects the same values in the trace. Numbers such as `subkind` are CUPTI's
// enum values.
#include <malloc.h>

#include <climits>
#include <thread>

#include "cupti/cupti_test.h"
#include "support/process.h"

namespace gpuprof::test {
namespace {

using format::CopyKind;
using format::kNoId;
using format::MemoryKind;
using nvsim::Kind;
using testing::ElementsAre;
using testing::HasSubstr;

class Records : public CuptiTest {
 protected:
  void SetUp() override {
    CuptiTest::SetUp();
    options_.gpu_detail = GpuDetail::kFull;
    Start();
    nvsim::Initialise();
  }

  // Emits `record` with a start time after the previous record's end, and a
  // duration of 500 ns.
  static void Emit(nvsim::Record record) {
    record.start = nvsim::Now();
    record.end = record.start + 500;
    nvsim::SleepUntil(record.end);
    nvsim::Emit(record);
  }

  static GpuRecords StopAndRead() {
    stop();
    return GpuRecords(kTrace);
  }
};

TEST_F(Records, AKernelKeepsAllItsFields) {
  Emit({.kind = Kind::kKernel,
        .name = "_Z4stepPf",
        .device = 1,
        .context = 2,
        .stream = 13,
        .graph = 5,
        .graph_node = 6,
        .grid = {7, 8, 9},
        .block = {10, 11, 12},
        .registers = 40,
        .static_shared = 128,
        .dynamic_shared = 256});
  Emit({.kind = Kind::kKernel});
  const GpuRecords got = StopAndRead();
  ASSERT_EQ(got.kernels.size(), 2);
  const format::Kernel& kernel = got.kernels[0];
  EXPECT_EQ(got.names[kernel.name], "step(float*)");
  EXPECT_EQ(kernel.span.duration_ns, 500);
  EXPECT_THAT(kernel.stream_id, testing::FieldsAre(1, 2, 13));
  EXPECT_THAT(kernel.grid, ElementsAre(7, 8, 9));
  EXPECT_THAT(kernel.block, ElementsAre(10, 11, 12));
  EXPECT_EQ(kernel.registers_per_thread, 40);
  EXPECT_EQ(kernel.static_shared_bytes, 128);
  EXPECT_EQ(kernel.dynamic_shared_bytes, 256);
  EXPECT_EQ(kernel.graph, 5);
  EXPECT_EQ(kernel.graph_node, 6);
  EXPECT_EQ(got.names[got.kernels[1].name], "(unnamed kernel)");
}

// Matches a format::Copy outside any graph, with any times and stream.
// `address` and `cause` apply to unified-memory migrations. The two zeros are
// the graph and its node.
auto CopyIs(CopyKind kind, uint64_t bytes, MemoryKind from, MemoryKind to,
            uint32_t from_device, uint32_t to_device, bool asynchronous,
            uint64_t address = 0, uint32_t cause = 0) {
  return testing::FieldsAre(testing::_, testing::_, kind, bytes, from, to,
                            from_device, to_device, asynchronous, 0, 0, address,
                            cause, /*doubts=*/0);
}

// The subkind of a copy is 1 for host to device, 2 for device to host and 10
// for peer to peer; CUPTI has no 99. A copy's `flags` 1 means asynchronous. For
// the migration, subkind 2 is device to host, and `flags` is the cause.
TEST_F(Records, CopiesMemsetsAndMigrationsKeepTheirFields) {
  constexpr uint64_t kHuge = uint64_t{5} << 32;
  Emit({.kind = Kind::kMemcpy,
        .subkind = 1,
        .device = 1,
        .bytes = kHuge,
        .source_memory = nvsim::kPinned,
        .destination_memory = nvsim::kDevice,
        .flags = 1});
  Emit({.kind = Kind::kMemcpy,
        .subkind = 2,
        .device = 1,
        .bytes = 2,
        .source_memory = nvsim::kDevice,
        .destination_memory = nvsim::kPageable});
  Emit({.kind = Kind::kPeerMemcpy,
        .subkind = 10,
        .bytes = 3,
        .source_memory = nvsim::kDevice,
        .destination_memory = nvsim::kDevice,
        .source_device = 1,
        .destination_device = 0});
  Emit({.kind = Kind::kMemset,
        .device = 1,
        .bytes = 4,
        .destination_memory = nvsim::kManaged});
  Emit({.kind = Kind::kUnifiedMemory,
        .subkind = 2,
        .bytes = 5,
        .address = 4096,
        .source_device = 1,
        .flags = 3});
  Emit({.kind = Kind::kMemcpy, .subkind = 99, .bytes = 6, .source_memory = 99});
  EXPECT_THAT(
      StopAndRead().copies,
      ElementsAre(CopyIs(CopyKind::kHtoD, kHuge, MemoryKind::kPinned,
                         MemoryKind::kDevice, kNoId, 1, true),
                  CopyIs(CopyKind::kDtoH, 2, MemoryKind::kDevice,
                         MemoryKind::kPageable, 1, kNoId, false),
                  CopyIs(CopyKind::kPtoP, 3, MemoryKind::kDevice,
                         MemoryKind::kDevice, 1, 0, false),
                  CopyIs(CopyKind::kMemset, 4, MemoryKind::kUnknown,
                         MemoryKind::kManaged, kNoId, 1, false),
                  CopyIs(CopyKind::kUvmDtoH, 5, MemoryKind::kManaged,
                         MemoryKind::kManaged, 1, kNoId, false, 4096, 3),
                  CopyIs(CopyKind::kUnknown, 6, MemoryKind::kUnknown,
                         MemoryKind::kUnknown, 0, 0, false)));
}

// Subkind 3 is a CPU fault, for which CUPTI defines no end time, device or
// flags; `bytes` is its program counter. Subkind 4 is a GPU fault; `bytes` is
// its number of fault groups, and `flags` 2 means a write. The expected fields
// are (times, kind, device, address, value, access), then three that would
// locate the faulting code, and are unset (kNoId).
TEST_F(Records, PageFaultsIgnoreUndefinedFields) {
  nvsim::Emit({.kind = Kind::kUnifiedMemory,
               .subkind = 3,
               .start = nvsim::Now(),
               .end = 0,
               .bytes = 0x401000,
               .address = 8192,
               .source_device = 77,
               .flags = 9});
  Emit({.kind = Kind::kUnifiedMemory,
        .subkind = 4,
        .bytes = 12,
        .address = 4096,
        .source_device = 1,
        .flags = 2});
  using format::PageEventKind;
  using testing::FieldsAre;
  EXPECT_THAT(
      StopAndRead().page_events,
      ElementsAre(
          FieldsAre(FieldsAre(testing::_, 0, 0), PageEventKind::kCpuFault,
                    kNoId, 8192, 0x401000, 0, kNoId, kNoId, kNoId),
          FieldsAre(FieldsAre(testing::_, 500, 0), PageEventKind::kGpuFault, 1,
                    4096, 12, 2, kNoId, kNoId, kNoId)));
}

// The simulator has two GPUs. GPU n has 132 SMs, the context n + 1, and a UUID
// whose bytes count up from 16 n. The first stream gets the id 7. A context's
// fields are (id, device, default stream), and a stream's are (context, id,
// non-blocking, priority).
TEST_F(Records, DevicesContextsAndStreamsKeepTheirFields) {
  nvsim::SetDevice(1);
  const uint32_t stream = nvsim::CreateStream(/*non_blocking=*/true);
  const GpuRecords got = StopAndRead();
  ASSERT_EQ(got.devices.size(), 2);
  EXPECT_EQ(got.devices.at(1).uuid, "GPU-10111213-1415-1617-1819-1a1b1c1d1e1f");
  EXPECT_EQ(got.devices.at(1).name, "Simulated GPU");
  EXPECT_EQ(got.devices.at(1).multiprocessors, 132);
  EXPECT_THAT(got.contexts, ElementsAre(testing::FieldsAre(2, 1, 7)));
  EXPECT_THAT(got.streams, testing::UnorderedElementsAre(
                               testing::FieldsAre(2, 7, false, 0),
                               testing::FieldsAre(2, stream, true, 0)));
}

// Overhead kind 1 << 16 is a buffer flush by CUPTI. Kind 1 is the driver's
// compiler, which would also run without profiling.
TEST_F(Records, OnlyCuptisOwnOverheadCountsAsProfilingOverhead) {
  Emit({.kind = Kind::kOverhead, .subkind = 1 << 16});
  Emit({.kind = Kind::kOverhead, .subkind = 1});
  stop();
  EXPECT_EQ(Overview(kTrace)["cupti_overhead_ns"], 500);
}

// For each of these records the simulator mallocs `bytes` bytes of
// overheadData, which the tool must free.
TEST_F(Records, OverheadDataIsFreed) {
  constexpr uint32_t kCommandBufferFull = 6 << 16;
  constexpr size_t kRecords = 1000;
  constexpr size_t kBytesEach = 64 << 10;
  const size_t before = mallinfo2().uordblks;
  for (size_t i = 0; i < kRecords; ++i) {
    Emit({.kind = Kind::kOverhead,
          .subkind = kCommandBufferFull,
          .bytes = kBytesEach});
  }
  stop();
  EXPECT_LT(mallinfo2().uordblks, before + kRecords * kBytesEach / 4);
}

TEST_F(Records, AQueryThatReturnsNotReadyIsNotASynchronization) {
  if (CudaVersion() < 12080) GTEST_SKIP() << "this CUPTI does not record those";
  constexpr uint32_t kOnAnEvent = 1;
  constexpr uint32_t kNotReady = 600;
  Emit({.kind = Kind::kSynchronization,
        .subkind = kOnAnEvent,
        .flags = kNotReady,
        .event = 1});
  Emit({.kind = Kind::kSynchronization, .subkind = kOnAnEvent, .event = 2});
  EXPECT_THAT(StopAndRead().syncs,
              ElementsAre(testing::Field(&format::Sync::event, 2)));
}

TEST_F(Records, AGraphThatBeginsOnTheHostGetsTheDeviceWhereItEnds) {
  if (CudaVersion() < 12030) {
    GTEST_SKIP() << "this CUPTI does not report the end device";
  }
  stop();
  options_.graphs = Graphs::kWhole;
  Start();
  // INT_MAX as a device means the host, and destination_device is where the
  // graph ends. The second graph never reaches a GPU, so it is dropped.
  for (const uint32_t end : {1, INT_MAX}) {
    Emit({.kind = Kind::kGraph,
          .device = INT_MAX,
          .context = INT_MAX,
          .stream = 7,
          .graph = 5,
          .destination_device = end});
  }
  stop();
  const std::vector<Row> gpus = ReportRows(kTrace, "gpus");
  ASSERT_EQ(gpus.size(), 1);
  EXPECT_EQ(gpus[0]["device"], 1);
  EXPECT_EQ(Overview(kTrace)["dropped_gpu_records"], 1);
}

// For an API call, `flags` is the return value. gpuprof omits a few queries
// that frameworks make constantly, such as the first two here.
TEST_F(Records, TrivialCallsAreOmittedAndOthersKeepTheirResult) {
  Emit({.kind = Kind::kRuntime, .name = "cudaGetDevice_v3020"});
  Emit({.kind = Kind::kDriver, .name = "cuCtxGetCurrent"});
  Emit({.kind = Kind::kDriver, .name = "cuMemAlloc_v2", .flags = 2});
  const GpuRecords got = StopAndRead();
  ASSERT_EQ(got.calls.size(), 1);
  EXPECT_EQ(got.names[got.calls[0].name], "cuMemAlloc_v2");
  EXPECT_EQ(got.calls[0].result, 2);
}

// Emits four kernels whose (start, end) is zero, reversed or impossible, and
// then launches a valid one.
TEST_F(Records, RecordsWithInvalidTimesAreCountedAndOmitted) {
  const uint64_t now = nvsim::Now();
  const std::pair<uint64_t, uint64_t> times[] = {
      {0, 0}, {0, now}, {now, now - 1}, {now, UINT64_MAX}};
  for (const auto& [begin, end] : times) {
    nvsim::Emit(
        {.start = begin, .end = end, .name = "bad", .complete_at_once = true});
  }
  Launch();
  EXPECT_EQ(StopAndRead().kernels.size(), 1);
  EXPECT_EQ(Overview(kTrace)["invalid_gpu_records"], 4);
  EXPECT_THAT(Warnings(kTrace), HasSubstr("without valid times: 4"));
}

TEST_F(Records, GpuAndCpuShareOneClock) {
  const int64_t before = NowNs();
  Launch();
  Synchronize();
  const int64_t after = NowNs();
  const format::Span span = StopAndRead().kernels.at(0).span;
  EXPECT_GE(span.start_ns, before - kClockErrorNs);
  EXPECT_LE(span.end_ns(), after + kClockErrorNs);
}

// A clock step is a jump of CUPTI's clock, here by one hour.
TEST_F(Records, AClockStepIsCountedAndCorrected) {
  LaunchInScope("before", 10);
  Synchronize();
  nvsim::StepClock(int64_t{3600} * 1'000'000'000);
  LaunchInScope("after", 10);
  stop();
  ExpectInScope("before", 10);
  ExpectInScope("after", 10);
  EXPECT_EQ(Overview(kTrace)["clock_steps"], 1);
}

// Unlike a scope, a Range may end on another thread. Only the first launch is
// attributed to the range "stays": the second launch is on another thread, and
// the third comes after the range has ended.
TEST_F(Records, LaunchesAreAttributedToARangeOnlyIfItEndsOnItsThread) {
  Range stays("stays");
  Range moves("moves");
  Launch();
  std::thread([&] {
    Launch();
    moves.end();
  }).join();
  stays.end();
  Launch();
  stop();
  const auto scopes = RowsByName(kTrace, "scopes");
  EXPECT_EQ(scopes.at("stays")["gpu_ops"], 1);
  EXPECT_TRUE(scopes.at("moves").IsMissing("gpu_ops"));
}

}  // namespace
}  // namespace gpuprof::test
