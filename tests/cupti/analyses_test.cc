// Tests analyses on the simulator of CUDA and CUPTI (tests/sim), for what none
// of the test traces from real GPUs contains: peer copies, allocations recorded
// by gpuprof, and several recording windows. The expected values follow from
// the work that each test submits.
//
// A window is one period of recording, from start() to stop(). A chunk is the
// unit in which a trace is written, and can be decoded on its own. A step is
// the interval between two GPUPROF_STEP calls. Launch() runs one kernel that
// lasts kKernelNs.
#include <vector>

#include "analysis/advice/advice.h"
#include "cupti/cupti_test.h"

namespace gpuprof::test {
namespace {

using nvsim::ApiCall;
using testing::ElementsAre;

class Analyses : public CuptiTest {
 protected:
  void SetUp() override {
    CuptiTest::SetUp();
    options_.gpu_detail = GpuDetail::kFull;
    Start();
    nvsim::Initialise();
  }

  static void* Allocate(int device, size_t bytes) {
    nvsim::SetDevice(device);
    return nvsim::Allocate(ApiCall("cudaMalloc_v3020"), bytes, nvsim::kDevice);
  }

  static void Copy(void* to, const void* from, size_t bytes) {
    nvsim::Copy(ApiCall("cudaMemcpy_v3020"), to, from, bytes, 0,
                /*asynchronous=*/false);
  }

  // Emits a unified-memory migration of 8192 bytes that takes 1 us. The numbers
  // are CUPTI's. `kind`: 1 to a GPU, 2 to the host, 8 between GPUs. `cause`: 1
  // user, 2 coherence, 4 eviction. `from` and `to` are device numbers, of which
  // the host's is ignored.
  static void Migrate(uint32_t kind, uint32_t from, uint32_t to,
                      uint32_t cause = 2) {
    const uint64_t start = nvsim::Now();
    nvsim::SleepUntil(start + 1000);
    nvsim::Emit({.kind = nvsim::Kind::kUnifiedMemory,
                 .subkind = kind,
                 .start = start,
                 .end = start + 1000,
                 .bytes = 8192,
                 .address = 1 << 21,
                 .source_device = from,
                 .destination_device = to,
                 .flags = cause});
  }
};

TEST_F(Analyses, TheCopyMatrixHasARowForEachPairAndDirection) {
  std::vector<char> host(1000);
  void* first = Allocate(0, 1000);
  void* spare = Allocate(0, 1000);
  void* second = Allocate(1, 1000);
  Copy(second, host.data(), 100);
  Copy(first, second, 200);
  Copy(first, second, 300);
  nvsim::SetDevice(0);
  Copy(second, first, 40);
  Copy(spare, first, 5);
  Copy(host.data(), first, 6);
  Migrate(8, 1, 0);
  stop();
  std::vector<std::string> pairs;
  const std::vector<Row> rows = ReportRows(kTrace, "matrix");
  pairs.reserve(rows.size());
  for (const Row& row : rows) {
    pairs.push_back(
        row.Get<std::string>("kind") + " " + row.Get<std::string>("src") + ">" +
        row.Get<std::string>("dst") + " " + std::to_string(row["count"]) + " " +
        std::to_string(row["bytes"]));
  }
  EXPECT_THAT(
      pairs,
      ElementsAre("explicit host>gpu1 1 100", "explicit gpu0>host 1 6",
                  "explicit gpu0>gpu0 1 5", "explicit gpu0>gpu1 1 40",
                  "explicit gpu1>gpu0 2 500", "unified gpu1>gpu0 1 8192"));
  // The migration moves 8192 bytes in 1 us.
  EXPECT_EQ(rows.back().Get<double>("bytes_per_s"), 8.192e9);
}

TEST_F(Analyses, MemoryIsAttributedToTheScopeThatAllocatedIt) {
  {
    GPUPROF_SCOPE("leak");
    Allocate(0, 300);
  }
  for (const size_t bytes : {1000, 5000, 2000}) {
    GPUPROF_SCOPE("temporary");
    void* memory = Allocate(0, bytes);
    nvsim::Free(ApiCall("cudaFree_v3020"), memory);
  }
  stop();
  // The peak is the leaked 300 bytes plus the largest temporary.
  EXPECT_EQ(ReportRows(kTrace, "memory").at(0)["peak_bytes"], 5300);
  const auto scopes = RowsByName(kTrace, "memory-scopes");
  EXPECT_EQ(scopes.at("temporary")["at_peak_bytes"], 5000);
  EXPECT_EQ(scopes.at("temporary")["unfreed_bytes"], 0);
  EXPECT_EQ(scopes.at("leak")["unfreed_bytes"], 300);
}

// The same pages migrate to GPU 1, are evicted, and migrate to GPU 1 twice
// more. A migration to a device where the pages have been before counts as
// repeated, unless it is a prefetch (cause 1), as the last one is. Row 0 of the
// report is the direction to the GPU, and row 1 to the host.
TEST_F(Analyses, APrefetchDoesNotCountAsThrashing) {
  Migrate(1, 0, 1);
  Migrate(2, 1, 0, /*cause=*/4);
  Migrate(1, 0, 1);
  Migrate(1, 0, 1, /*cause=*/1);
  stop();
  const std::vector<Row> rows = ReportRows(kTrace, "unified-memory");
  EXPECT_EQ(rows.at(0)["bytes"], 3 * 8192);
  EXPECT_EQ(rows.at(0)["repeated_bytes"], 8192);
  EXPECT_EQ(rows.at(1)["evicted_bytes"], 8192);
}

TEST_F(Analyses, TheTimeBetweenWindowsIsNeitherIdleNorAStep) {
  for (int window = 0; window < 3; ++window) {
    if (window > 0) Start();
    GPUPROF_STEP();
    Launch();
    Synchronize();
    GPUPROF_STEP();
    stop();
  }
  EXPECT_EQ(ReportRows(kTrace, "devices").at(0)["span_ns"], 3 * kKernelNs);
  EXPECT_EQ(ReportRows(kTrace, "idle").at(0)["idle_ns"], 0);
  EXPECT_EQ(ReportRows(kTrace, "idle-scopes").size(), 0);
  const std::vector<Row> steps = ReportRows(kTrace, "steps");
  ASSERT_EQ(steps.size(), 3);
  for (const Row& step : steps) EXPECT_GE(step["duration_ns"], kKernelNs);
}

// flush() ends a chunk inside each "load data" scope. All four loads are on the
// critical path, but only three lie between kernels and count as GPU idle time.
TEST_F(Analyses, ASlowDataLoaderIsFoundAcrossChunks) {
  constexpr int64_t kLoadNs = 20'000'000;
  for (int step = 0; step < 4; ++step) {
    {
      GPUPROF_SCOPE("load data");
      nvsim::SleepUntil(nvsim::Now() + kLoadNs);
      flush();
    }
    LaunchInScope("compute");
  }
  Synchronize();
  stop();
  EXPECT_GE(RowsByName(kTrace, "idle-scopes").at("load data")["idle_ns"],
            3 * kLoadNs * 0.99);
  EXPECT_GE(RowsByName(kTrace, "critical-path").at("load data")["total_ns"],
            4 * kLoadNs * 0.99);
  const analysis::Table found =
      analysis::ComputeAdvice({.paths = {kTrace}}, {}).value().findings;
  // On a busy machine the GPU may idle longer for another reason, so this
  // finding need not be the first.
  const auto loader =
      absl::c_find_if(found.rows, [&](const analysis::Row& row) {
        return found.TextIn(row, "rule") == "data-loader";
      });
  ASSERT_NE(loader, found.rows.end());
  EXPECT_GE(found.IntegerIn(*loader, "cost_ns").value(), 3 * kLoadNs * 0.99);
}

}  // namespace
}  // namespace gpuprof::test
