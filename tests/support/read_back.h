// Test helpers that read a trace back through the real reader and analyses, and
// a fixture that gives each test a temporary folder.
#ifndef GPUPROF_TESTS_SUPPORT_READ_BACK_H_
#define GPUPROF_TESTS_SUPPORT_READ_BACK_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/framework/stats.h"
#include "gpuprof/options.hpp"

namespace gpuprof::test {

// A row of a report, with cells by column key. operator[] returns an integer
// cell. Asking for an unknown column or the wrong type throws.
class Row {
 public:
  explicit Row(std::map<std::string, analysis::Cell> cells)
      : cells_(std::move(cells)) {}

  int64_t operator[](const std::string& key) const {
    return static_cast<int64_t>(Get<analysis::WideInt>(key));
  }
  template <typename Value>
  [[nodiscard]] Value Get(const std::string& key) const {
    return std::get<Value>(cells_.at(key));
  }
  [[nodiscard]] bool IsMissing(const std::string& key) const {
    return std::holds_alternative<analysis::Missing>(cells_.at(key));
  }

 private:
  std::map<std::string, analysis::Cell> cells_;
};

// The next four functions run a report of `gpuprof stats` on the trace or
// folder at `path`, and throw if it cannot be read. `report` is a name from
// docs/reports.md, such as "scopes".
std::vector<Row> ReportRows(const std::string& path, const std::string& report,
                            const analysis::Filter& filter = {});
// Returns the rows keyed by the report's name column.
std::map<std::string, Row> RowsByName(const std::string& path,
                                      const std::string& report,
                                      const analysis::Filter& filter = {});
// Returns the first process's row of the report "overview".
Row Overview(const std::string& path);
// Returns the report's warnings, one per line.
std::string Warnings(const std::string& path,
                     const std::string& report = "overview");

// The result of `gpuprof advise` for a trace.
struct AdviceResult {
  explicit AdviceResult(const std::string& path);

  std::vector<std::string> rules;  // The rule name of each finding.
  std::string text;                // The title and the warnings, one per line.
};

// The GPU records of a trace. Each kind that has times is sorted by start time.
struct GpuRecords {
  explicit GpuRecords(const std::string& path);

  reader::NameTable names;
  std::map<uint32_t, format::Device> devices;
  std::vector<format::ApiCall> calls;
  std::vector<format::Kernel> kernels;
  std::vector<format::Copy> copies;
  std::vector<format::Sync> syncs;
  std::vector<format::Allocation> allocations;
  std::vector<format::PageEvent> page_events;
  std::vector<format::Context> contexts;
  std::vector<format::Stream> streams;
};

std::string ReadFile(const std::string& path);
void WriteFile(const std::string& path, const std::string& bytes);

// Runs each test in a new temporary folder, with gpuprof's options and the
// launchers' rank variables removed from the environment.
class FolderTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  // The trace that a test records and reads back, and the options for start().
  static constexpr char kTrace[] = "run.gpuprof";
  Options options_ = {.output = kTrace};

 private:
  std::string folder_;
};

}  // namespace gpuprof::test

#endif  // GPUPROF_TESTS_SUPPORT_READ_BACK_H_
