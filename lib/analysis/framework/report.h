// What every report is: a listener to the event model that ends in a table.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_REPORT_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_REPORT_H_

#include <array>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "analysis/framework/analyzer.h"
#include "analysis/framework/table.h"

namespace gpuprof::analysis {

class Report : public Analyzer {
 public:
  using Analyzer::Analyzer;

  // Call it once, after the merging.
  virtual Table Finish() = 0;
  // It passes all that Merge and Finish use.
  void Serialize(reader::Archive& archive) override = 0;
};

// A report that has all from job trackers.
class JobReport : public Report {
 public:
  using Report::Report;

  void Merge(JobReport& /*later*/) {}
  void Serialize(reader::Archive& /*archive*/) final {}
};

// A report in which each row is of one process.
class ProcessReport : public Report {
 public:
  using Report::Report;

  void Merge(ProcessReport& later);
  void Serialize(reader::Archive& archive) override {
    archive(rows_, charts_, notes_, warnings_);
  }

 protected:
  // These put the rank and the process id first.
  void AddRow(const Row& cells) { AddRowOf(process(), cells); }
  void AddRowOf(const format::Process& owner, const Row& cells);
  Table TakeTable(std::string title, const std::vector<Column>& columns);

  void AddChart(const format::Process& owner, const Chart& chart) {
    charts_.emplace_back(owner.rank, chart);
  }
  // One that several processes add is shown once.
  void AddNote(const std::string& note) { notes_.insert(note); }
  void AddWarning(const std::string& warning) { warnings_.insert(warning); }
  void WarnIfWidened(int64_t bin_ns);

 private:
  std::vector<Row> rows_;
  // Each with its rank.
  std::vector<std::pair<std::optional<uint32_t>, Chart>> charts_;
  std::set<std::string> notes_;
  std::set<std::string> warnings_;
};

struct ReportKind {
  absl::string_view name;
  absl::string_view summary;
  AnalyzerFactory<Report> factory;
  // Shown, where it has something to say, when no report is asked for.
  bool by_default = true;
  // The names of those that people want to see with it.
  std::array<absl::string_view, 2> companions = {};
};

// In the order in which they are shown.
absl::Span<const ReportKind* const> AllReports();

inline Cell IdIfAny(uint32_t id) { return NumberIf(id != format::kNoId, id); }

// As in "rank 3, GPU 0". A process without a rank goes by its id.
std::string NameOfGpu(const format::Process& process, uint32_t device);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_REPORT_H_
