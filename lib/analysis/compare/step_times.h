// An internal report for `gpuprof diff`: the durations of all steps (iterations
// of the main loop) of a job, summarized in one row.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_STEP_TIMES_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_STEP_TIMES_H_

#include "analysis/framework/report.h"

namespace gpuprof::analysis {

// The report has the columns of DurationHistogram, and no row if there are no
// steps. It is not in AllReports(), so `gpuprof stats` does not offer it.
extern const ReportKind kStepTimes;

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_STEP_TIMES_H_
