// Runs a set of reports over a job, as `gpuprof stats` does, and collects their
// tables.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_STATS_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_STATS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/framework/analysis_pass.h"
#include "analysis/framework/report.h"
#include "analysis/framework/table.h"

namespace gpuprof::analysis {

// The input of ComputeStats.
struct StatsRequest {
  reader::JobRequest job;
  Filter filter;
  // Names from AllReports(). Empty selects the default reports that have
  // something to show for this job.
  std::vector<std::string> reports;
  // Whether to follow each named report with the related reports that its
  // ReportKind::companions lists.
  bool with_companions = false;
  // Internal reports that are not in AllReports(). Their tables come last.
  std::vector<const ReportKind*> unlisted;
  // The key of the column by which to sort the tables that have it.
  std::string sort_by = {};
};

// The tables of the reports, and the warnings about the job.
struct Stats {
  // Returns the table of a report, which must have been requested by name.
  [[nodiscard]] const Table& operator[](absl::string_view report) const {
    return *absl::c_find_if(tables, [report](const Table& table) {
      return table.report == report;
    });
  }

  std::vector<Table> tables;
  std::vector<std::string> warnings;
};

// Adds the reports `kinds` to `pass`, and returns a function to call once after
// the pass has run. That function builds the tables. `named_count` is how many
// reports the user asked for by name. If it is zero, tables that are empty or
// add nothing to the others (Table::is_redundant) are omitted.
std::function<Stats()> AddReports(AnalysisPass& pass,
                                  absl::Span<const ReportKind* const> kinds,
                                  size_t named_count);

// Runs the requested reports in a pass of their own. Fails if a report's name
// is unknown or the job cannot be read.
absl::StatusOr<Stats> ComputeStats(const StatsRequest& request);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_STATS_H_
