// The analysis behind `gpuprof diff`: compares the time of each scope, kernel,
// copy and call between two runs, or two sets of runs.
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
  reader::JobRequest job;  // Its paths are ignored.
  Filter filter;
  // Each path is one run.
  std::vector<std::string> before;
  std::vector<std::string> after;
  bool by_mean = false;  // Compare mean times instead of total times.
  // --fail-above: the slowdown beyond which a row fails the regression check.
  std::optional<double> fail_above;  // 0.05 for 5%.
};

struct Diff {
  Table table;     // Largest change first; changes within the noise come last.
  Table metrics;   // Has no rows unless both sides have hardware counters.
  Table metadata;  // The keys whose values differ.
  std::vector<std::string> warnings;
  std::vector<std::string> failures;  // The reasons why --fail-above fails.
  // One message for each row that exceeds --fail-above but is within its noise.
  std::vector<std::string> too_noisy;
};

// Reads every run and compares the two sides. Fails only if a run cannot be
// read; regressions are returned in Diff::failures.
absl::StatusOr<Diff> ComputeDiff(const DiffRequest& request);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_DIFF_H_
