// What changed between two runs, or two sets of runs.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_DIFF_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_DIFF_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/framework/selection.h"
#include "analysis/framework/table.h"
#include "reader/job/job.h"

namespace gpuprof::analysis {

struct DiffRequest {
  reader::JobRequest job;  // But for its paths.
  Filter filter;
  // Each path is one run.
  std::vector<std::string> before;
  std::vector<std::string> after;
  bool by_mean = false;
  std::optional<double> fail_above;  // 0.05 for 5%.
};

struct Diff {
  Table table;    // The largest change first, and noise last.
  Table metrics;  // Without rows unless both sides have hardware counters.
  std::vector<std::string> warnings;
  std::vector<std::string> failures;  // Of the gate.
  // The rows of which the gate cannot tell.
  std::vector<std::string> too_noisy;
};

absl::StatusOr<Diff> ComputeDiff(const DiffRequest& request);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_DIFF_H_
