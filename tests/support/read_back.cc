// Test helpers that run gpuprof's own reader and analyses on a trace, and
// return the results as rows that a test can check. Also implements FolderTest,
// the fixture that runs each test in a temporary folder.
#include "support/read_back.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "analysis/advice/advice.h"

namespace gpuprof::test {
namespace {

analysis::Stats Compute(const std::string& path, const std::string& report,
                        const analysis::Filter& filter = {}) {
  return analysis::ComputeStats({{.paths = {path}}, filter, {report}}).value();
}

std::vector<Row> RowsOf(const analysis::Table& table) {
  std::vector<Row> rows;
  for (const analysis::Row& row : table.rows) {
    EXPECT_EQ(row.size(), table.columns.size());
    std::map<std::string, analysis::Cell> cells;
    for (size_t i = 0; i < row.size(); ++i) {
      cells[std::string(table.columns[i].key)] = row[i];
    }
    rows.emplace_back(cells);
  }
  return rows;
}

// Copies the reader's GPU events into a GpuRecords.
class Collector final : public reader::Visitor {
 public:
  explicit Collector(GpuRecords& out) : out_(out) {}

  void OnDevice(const format::Device& device) override {
    if (device.cuda_visible) out_.devices[device.id] = device;
  }
  void OnApiCall(const format::ApiCall& r,
                 absl::Span<const reader::LaunchedWork> /*launched*/) override {
    out_.calls.push_back(r);
  }
  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.kernel != nullptr) out_.kernels.push_back(*work.kernel);
    if (work.copy != nullptr) out_.copies.push_back(*work.copy);
  }
  void OnSync(const format::Sync& r) override { out_.syncs.push_back(r); }
  void OnAllocation(const format::Allocation& r) override {
    out_.allocations.push_back(r);
  }
  void OnPageEvent(const format::PageEvent& r) override {
    out_.page_events.push_back(r);
  }
  void OnContext(const format::Context& r) override {
    out_.contexts.push_back(r);
  }
  void OnStream(const format::Stream& r) override { out_.streams.push_back(r); }

 private:
  GpuRecords& out_;
};

template <typename... Lists>
void SortByTime(Lists&... lists) {
  const auto earlier = [](const auto& a, const auto& b) {
    return a.span.start_ns < b.span.start_ns;
  };
  (absl::c_stable_sort(lists, earlier), ...);
}

}  // namespace

std::vector<Row> ReportRows(const std::string& path, const std::string& report,
                            const analysis::Filter& filter) {
  return RowsOf(Compute(path, report, filter).tables.at(0));
}

std::map<std::string, Row> RowsByName(const std::string& path,
                                      const std::string& report,
                                      const analysis::Filter& filter) {
  const analysis::Table table = Compute(path, report, filter).tables.at(0);
  const std::string key(table.columns.at(table.NameColumn().value_or(-1)).key);
  std::map<std::string, Row> rows;
  for (const Row& row : RowsOf(table)) {
    rows.emplace(row.Get<std::string>(key), row);
  }
  return rows;
}

Row Overview(const std::string& path) {
  return ReportRows(path, "overview").at(0);
}

std::string Warnings(const std::string& path, const std::string& report) {
  return absl::StrJoin(Compute(path, report).warnings, "\n");
}

AdviceResult::AdviceResult(const std::string& path) {
  const absl::StatusOr<analysis::Advice> advice =
      analysis::ComputeAdvice({.paths = {path}}, {});
  if (!advice.ok()) throw std::runtime_error(advice.status().ToString());
  for (const analysis::Row& row : advice->findings.rows) {
    rules.push_back(advice->findings.TextIn(row, "rule"));
  }
  text = advice->findings.title;
  for (const std::string& warning : advice->warnings) text += "\n" + warning;
}

GpuRecords::GpuRecords(const std::string& path) {
  Collector collector(*this);
  reader::ReadJob({.paths = {path}}, names, reader::VisitorList({&collector}))
      .value();
  SortByTime(calls, kernels, copies, syncs, allocations, page_events);
}

std::string ReadFile(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

void WriteFile(const std::string& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

void FolderTest::SetUp() {
  std::vector<std::string> unwanted;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    const bool option = absl::StartsWith(name, "GPUPROF_") &&
                        !absl::StartsWith(name, "GPUPROF_TEST_") &&
                        name != "GPUPROF_CUPTI_LIBRARY";
    if (option || absl::StrContains(name, "RANK") || name == "SLURM_PROCID") {
      unwanted.push_back(name);
    }
  }
  for (const std::string& name : unwanted) unsetenv(name.c_str());
  folder_ = testing::TempDir() + "gpuprof-test-XXXXXX";
  ASSERT_NE(mkdtemp(folder_.data()), nullptr);
  std::filesystem::current_path(folder_);
}

void FolderTest::TearDown() {
  std::filesystem::current_path("/");
  std::filesystem::remove_all(folder_);
}

}  // namespace gpuprof::test
