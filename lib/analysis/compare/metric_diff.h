// How the hardware counters of each kernel changed.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_METRIC_DIFF_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_METRIC_DIFF_H_

#include "absl/types/span.h"
#include "analysis/compare/run_times.h"
#include "analysis/framework/table.h"

namespace gpuprof::analysis {

// A row for each kernel and metric that both sides have. With `between_runs`
// the noise is that from run to run, and else that from launch to launch.
Table DiffOfMetrics(absl::Span<const RunTimes> before,
                    absl::Span<const RunTimes> after, bool between_runs);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_METRIC_DIFF_H_
