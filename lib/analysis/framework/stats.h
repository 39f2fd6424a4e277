// Reads a job once, and computes several reports from it.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_STATS_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_STATS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/framework/analysis_pass.h"
#include "analysis/framework/report.h"
#include "analysis/framework/table.h"

namespace gpuprof::analysis {

struct StatsRequest {
  reader::JobRequest job;
  Filter filter;
  // Names from AllReports(). Empty for those that matter for this job.
  std::vector<std::string> reports;
  // Adds the reports that people want to see with those.
  bool with_companions = false;
  // Reports that users cannot ask for. They come last.
  std::vector<const ReportKind*> unlisted;
};

struct Stats {
  // It must have been asked for by name.
  [[nodiscard]] const Table& operator[](absl::string_view report) const {
    return *absl::c_find_if(tables, [report](const Table& table) {
      return table.report == report;
    });
  }

  std::vector<Table> tables;
  std::vector<std::string> warnings;
};

// Adds these reports to `pass`. Call the result after the pass has run.
// `named` is how many reports the user asked for by name. If none, empty tables
// are left out.
std::function<Stats()> AddReports(AnalysisPass& pass,
                                  absl::Span<const ReportKind* const> kinds,
                                  size_t named);

// Chooses the reports, and runs a pass of their own.
absl::StatusOr<Stats> ComputeStats(const StatsRequest& request);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_STATS_H_
