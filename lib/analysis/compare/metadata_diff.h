// The table of `gpuprof diff` that says in which metadata two runs differ.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_METADATA_DIFF_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_METADATA_DIFF_H_

#include <vector>

#include "analysis/compare/run_times.h"
#include "analysis/framework/table.h"

namespace gpuprof::analysis {

// The table has no rows if a side has no metadata at all, as in another tool's
// trace.
Table DiffMetadata(const std::vector<RunTimes>& before,
                   const std::vector<RunTimes>& after);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_METADATA_DIFF_H_
