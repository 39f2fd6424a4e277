// Sends every report's state through reader::Archive, as gpuprof-mpi does. The
// expected tables are those of an ordinary read of the same released traces.
#include <gmock/gmock.h>

#include <array>
#include <deque>
#include <filesystem>
#include <set>
#include <string>

#include "analysis/framework/stats.h"
#include "reader/job/transport.h"

namespace gpuprof::analysis {
namespace {

// Two ranks in one thread. Rank 1 runs when rank 0 first waits for it.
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

TEST(Serialize, EveryReportSurvivesARoundTrip) {
  const std::filesystem::path released = GPUPROF_RELEASED_TRACES;
  StatsRequest request;
  std::set<std::string> never_had_rows;
  for (const ReportKind* kind : AllReports()) {
    request.reports.emplace_back(kind->name);
    never_had_rows.emplace(kind->name);
  }
  for (const auto& file : std::filesystem::directory_iterator(released)) {
    if (file.path().extension() != ".gpuprof" || file.path().stem() == "api")
      continue;
    // Rank 0 reads the first trace, so the two ranks number their names
    // differently.
    request.job.paths = {released / "api.gpuprof", file.path()};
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

}  // namespace
}  // namespace gpuprof::analysis
