// Each is defined in the file of its name.
#ifndef GPUPROF_LIB_ANALYSIS_REPORTS_ALL_H_
#define GPUPROF_LIB_ANALYSIS_REPORTS_ALL_H_

#include "analysis/report.h"

namespace gpuprof::analysis {

extern const ReportKind kOverview, kGpus, kDevices, kScopes, kTree, kKernels,
    kGraphs, kCopies, kApi, kCounters, kMarks, kThreads;

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_REPORTS_ALL_H_
