// The times of a job's steps, in one row however many they are.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_STEP_TIMES_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_STEP_TIMES_H_

#include "analysis/framework/report.h"

namespace gpuprof::analysis {

// It has the columns of Durations, and is not among AllReports().
extern const ReportKind kStepTimes;

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_STEP_TIMES_H_
