// The base classes of reports. A report is an Analyzer whose result is a Table.
// To add one, derive from one of these classes, define a ReportKind for it, and
// list that in reports/all.h.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_REPORT_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_REPORT_H_

#include <array>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "analysis/framework/analyzer.h"
#include "analysis/framework/table.h"

namespace gpuprof::analysis {

// The general case, for a report that sums over processes. A subclass defines
// Merge (see Analyzer), Serialize and Finish.
class Report : public Analyzer {
 public:
  using Analyzer::Analyzer;

  // Builds the table. Called once, on the instance into which all others have
  // been merged.
  virtual Table Finish() = 0;
  // Must list every member that Merge and Finish use. gpuprof-mpi spreads the
  // reading of a job over MPI ranks, and the instance on rank 0 receives this
  // state instead of the process's events.
  void Serialize(reader::Archive& archive) override = 0;
};

// A report that takes all its data from JobTrackers, helpers that are merged
// over the job on their own (process_context.h). It has no state to merge or
// serialize, so a subclass defines only Finish.
class JobReport : public Report {
 public:
  using Report::Report;

  void Merge(JobReport& /*later*/) {}
  void Serialize(reader::Archive& /*archive*/) final {}
};

// A report in which each row belongs to one process. A subclass typically calls
// AddRow() in EndProcess(), and returns TakeTable() from Finish(). This class
// merges and serializes the rows, charts, notes and warnings.
class ProcessReport : public Report {
 public:
  using Report::Report;

  void Merge(ProcessReport& later);
  void Serialize(reader::Archive& archive) override {
    archive(rows_, charts_, notes_, warnings_);
  }

 protected:
  // Adds a row for this process. The rank and the process id are prepended.
  void AddRow(const Row& cells) { AddRowOf(process(), cells); }
  // Adds a row for any process, such as one that has been merged in.
  void AddRowOf(const format::Process& owner, const Row& cells);
  // Moves the rows into a table, sorted by rank. The columns "rank" and "pid"
  // are prepended to `columns`.
  Table TakeTable(std::string title, const std::vector<Column>& columns);

  // Adds to Table::charts, which are sorted by the rank of `owner`.
  void AddChart(const format::Process& owner, const Chart& chart) {
    charts_.emplace_back(owner.rank, chart);
  }
  // Add to Table::notes and Table::warnings. A text that several processes add
  // appears once.
  void AddNote(const std::string& note) { notes_.insert(note); }
  void AddWarning(const std::string& warning) { warnings_.insert(warning); }
  // Warns if `bin_ns`, the bin width used, differs from the requested --bin.
  // TimeBins widens the bins of a plot when there would be too many.
  void WarnIfWidened(int64_t bin_ns);

 private:
  std::vector<Row> rows_;
  // Each chart with the rank of its process.
  std::vector<std::pair<std::optional<uint32_t>, Chart>> charts_;
  std::set<std::string> notes_;
  std::set<std::string> warnings_;
};

// Describes a report to `gpuprof stats`.
struct ReportKind {
  absl::string_view name;           // The value of --report.
  absl::string_view summary;        // One line for the list of reports.
  AnalyzerFactory<Report> factory;  // FactoryOf<TheReport>().
  // Whether the report runs when the user names none. Its table is then shown
  // unless it is empty or redundant.
  bool by_default = true;
  // The names of related reports that the terminal shows after this one.
  std::array<absl::string_view, 2> companions = {};
  // Whether the report applies --by and --where.
  bool uses_arguments = false;
};

// Returns every report that users can ask for, in display order.
absl::Span<const ReportKind* const> AllReports();

// Returns a cell with the id, or a missing cell for kNoId.
inline Cell IdIfAny(uint32_t id) { return NumberIf(id != format::kNoId, id); }

// Returns a label such as "rank 3, GPU 0". A process without a rank is named by
// its process id. The GPU is omitted if `device` is kNoId.
std::string NameOfGpu(const format::Process& process, uint32_t device);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_REPORT_H_
