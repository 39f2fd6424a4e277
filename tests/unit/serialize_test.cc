// Tests that the state of every report survives serialization through
// reader::Archive, which gpuprof-mpi relies on. The expected tables come from
// an ordinary read of the same traces.
//
// gpuprof-mpi divides a job's traces among its ranks. Each rank serializes the
// state of its reports and sends it to rank 0, which merges them.
#include <gmock/gmock.h>

#include <array>
#include <deque>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>

#include "analysis/framework/stats.h"
#include "common/format/record_chunk.h"
#include "reader/job/transport.h"
#include "support/read_back.h"

namespace gpuprof::analysis {
namespace {

// Simulates both ranks of gpuprof-mpi in one thread. Run() computes the reports
// as rank 0. The first Receive() runs rank 1 to its end, which queues rank 1's
// messages for rank 0.
class TwoRanks final : public reader::Transport {
 public:
  explicit TwoRanks(StatsRequest request) : request_(std::move(request)) {
    request_.job.transport = this;
  }

  absl::StatusOr<Stats> Run() { return ComputeStats(request_); }
  [[nodiscard]] bool has_run_rank_1() const { return has_run_rank_1_; }

  [[nodiscard]] size_t rank() const override { return rank_; }
  [[nodiscard]] size_t size() const override { return 2; }
  void Send(size_t to, const std::string& bytes) override {
    inboxes_[to].push_back(bytes);
  }
  std::string Receive(size_t /*from*/) override {
    if (!std::exchange(has_run_rank_1_, true)) {
      rank_ = 1;
      Run().IgnoreError();  // Only rank 0 has a result.
      rank_ = 0;
    }
    if (inboxes_[rank_].empty()) return "";
    std::string bytes = std::move(inboxes_[rank_].front());
    inboxes_[rank_].pop_front();
    return bytes;
  }

 private:
  StatsRequest request_;
  size_t rank_ = 0;
  bool has_run_rank_1_ = false;
  std::array<std::deque<std::string>, 2> inboxes_;
};

// Writes what the checked-in traces lack: a PyTorch operator in a serving step,
// and a CPU sample while the GPU is idle between two kernels. Returns the paths
// of the two files.
std::vector<std::filesystem::path> WriteMissingCases(
    const std::filesystem::path& folder) {
  std::ofstream(folder / "operator.json") << R"json([
{"ph": "X", "name": "step[DECODE bs=2]", "tid": 1, "ts": 0, "dur": 20},
{"ph": "X", "cat": "cpu_op", "name": "aten::mm", "tid": 1, "ts": 10, "dur": 5,
 "args": {"Input Dims": [[2, 3], [3, 4]], "Input type": ["float", "float"]}}])json";

  format::RecordChunk chunk;
  for (const int64_t id : {1, 2}) {
    chunk.Add(format::ApiCall{{id * 1'000'000, 1000, id},
                              chunk.Intern("cudaLaunchKernel"),
                              /*tid=*/1});
    chunk.Add(format::Kernel{
        {id * 1'000'000 + 5000, 1000, id}, {0, 1, 7}, chunk.Intern("kernel")});
  }
  chunk.Add(format::StackSample{
      .span = {1'500'000},
      .tid = 1,
      .frame = chunk.AddFrame({.function = chunk.Intern("load")})});
  const format::ChunkBody body = chunk.Finish({});
  std::string encoded;
  format::EncodeChunk({.process = {.pid = 1}}, body, encoded);
  format::Header header = {
      .content = body.content, .trace_id = 1, .bounds = body.bounds};
  std::ofstream(folder / "idle.gpuprof")
      << format::FramePacker().Pack(header, encoded).value();
  return {folder / "operator.json", folder / "idle.gpuprof"};
}

using Serialization = test::FolderTest;

TEST_F(Serialization, EveryReportSurvivesARoundTrip) {
  // The build defines this as the path of tests/, which has saved traces.
  const std::filesystem::path tests = GPUPROF_TESTS_DIR;
  const std::filesystem::path first = tests / "released/0.1/api.gpuprof";
  std::vector<std::filesystem::path> traces = WriteMissingCases(".");
  for (const char* folder : {"released/0.1", "e2e/doc_traces"}) {
    for (const auto& file :
         std::filesystem::directory_iterator(tests / folder)) {
      if (file.path().extension() == ".gpuprof" && file != first) {
        traces.push_back(file);
      }
    }
  }
  StatsRequest request;
  // A report that is empty for every trace would pass without being tested.
  std::set<std::string> never_had_rows;
  for (const ReportKind* kind : AllReports()) {
    request.reports.emplace_back(kind->name);
    never_had_rows.emplace(kind->name);
  }
  for (const std::filesystem::path& file : traces) {
    // Rank 0 reads `first` and rank 1 reads `file`, so the two ranks give the
    // same name different ids, which the merge must translate.
    request.job.paths = {first, file};
    const Stats expected = ComputeStats(request).value();
    TwoRanks ranks(request);
    const Stats actual = ranks.Run().value();
    EXPECT_TRUE(ranks.has_run_rank_1());
    EXPECT_EQ(actual.warnings, expected.warnings) << file;
    for (const Table& table : expected.tables) {
      EXPECT_TRUE(actual[table.report].rows == table.rows)
          << file << table.report;
      EXPECT_EQ(actual[table.report].notes, table.notes)
          << file << table.report;
      if (!table.rows.empty()) never_had_rows.erase(table.report);
    }
  }
  EXPECT_THAT(never_had_rows, testing::IsEmpty());
}

TEST_F(Serialization, GroupsSurviveARoundTrip) {
  const std::filesystem::path tests = GPUPROF_TESTS_DIR;
  const StatsRequest request = {
      .job = {.paths = {tests / "released/0.1/api.gpuprof",
                        tests / "e2e/doc_traces/solver.gpuprof"}},
      .filter = {.by = {"solver", "value"}}};
  const Stats expected = ComputeStats(request).value();
  const Stats actual = TwoRanks(request).Run().value();
  ASSERT_EQ(actual.tables.size(), 4);
  for (const Table& table : expected.tables) {
    EXPECT_TRUE(actual[table.report].rows == table.rows) << table.report;
  }
}

}  // namespace
}  // namespace gpuprof::analysis
