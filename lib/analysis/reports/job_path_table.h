// The table of the report `critical-path` for a job whose ranks communicate.
#ifndef GPUPROF_LIB_ANALYSIS_REPORTS_JOB_PATH_TABLE_H_
#define GPUPROF_LIB_ANALYSIS_REPORTS_JOB_PATH_TABLE_H_

#include <cstdint>
#include <optional>

#include "analysis/framework/table.h"
#include "analysis/graph/diagnosis.h"

namespace gpuprof::analysis {

// A row is one rank's time on the path in one scope, call or kernel. With
// `step`, only the part of the path in that step counts.
Table JobPathTable(JobAnalysis& job, std::optional<int64_t> step);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_REPORTS_JOB_PATH_TABLE_H_
