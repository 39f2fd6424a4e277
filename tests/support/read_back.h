// What tests use to look into a trace.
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

// A row of a report. Asking for a value of another type throws.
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
  [[nodiscard]] bool Lacks(const std::string& key) const {
    return std::holds_alternative<analysis::Missing>(cells_.at(key));
  }

 private:
  std::map<std::string, analysis::Cell> cells_;
};

// These throw if the trace cannot be read.
std::vector<Row> ReportRows(const std::string& path, const std::string& report,
                            const analysis::Filter& filter = {});
std::map<std::string, Row> RowsByName(const std::string& path,
                                      const std::string& report,
                                      const analysis::Filter& filter = {});
Row Overview(const std::string& path);
std::string Warnings(const std::string& path,
                     const std::string& report = "overview");

// The rules of the findings, and the warnings and title as one text.
struct AdviceRead {
  explicit AdviceRead(const std::string& path);

  std::vector<std::string> rules;
  std::string text;
};

// The GPU's records, each kind in the order of time.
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

// Runs each test in a new folder, without the variables that gpuprof reads.
class FolderTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  static constexpr char kTrace[] = "run.gpuprof";
  Options options_ = {.output = kTrace};

 private:
  std::string folder_;
};

}  // namespace gpuprof::test

#endif  // GPUPROF_TESTS_SUPPORT_READ_BACK_H_
