// The table `diff-metrics` of `gpuprof diff`: how each kernel's hardware
// counters changed.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_METRIC_DIFF_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_METRIC_DIFF_H_

#include "absl/types/span.h"
#include "analysis/compare/run_times.h"
#include "analysis/framework/table.h"

namespace gpuprof::analysis {

// Returns one row for each kernel and metric (hardware counter) that both
// `before` and `after` have. The noise comes from the spread between runs if
// `between_runs` is set, and otherwise from the spread between launches.
Table DiffMetrics(absl::Span<const RunTimes> before,
                  absl::Span<const RunTimes> after, bool between_runs);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_METRIC_DIFF_H_
