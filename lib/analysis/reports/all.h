// Each is defined in the file of its name, or of its first word.
#ifndef GPUPROF_LIB_ANALYSIS_REPORTS_ALL_H_
#define GPUPROF_LIB_ANALYSIS_REPORTS_ALL_H_

#include "analysis/framework/report.h"

namespace gpuprof::analysis {

extern const ReportKind kOverview, kGpus, kDevices, kUtilization, kRanks,
    kSteps, kIdle, kIdleScopes, kCriticalPath, kScopes, kTree, kKernels,
    kLaunches, kGraphs, kCopies, kMatrix, kMemory, kMemoryScopes,
    kMemoryTimeline, kUnifiedMemory, kApi, kOpenMp, kOpenMpLines, kCounters,
    kMarks, kThreads, kHang, kEfficiency, kWaits, kWaitsRanks, kClocks, kMpi,
    kMpiScopes, kMpiSizes, kNccl, kMatrixNodes, kOperators, kTelemetry,
    kTelemetryHost, kTelemetryMetrics, kEnergy, kEnergyScopes, kEnergySteps,
    kLinks, kSamples, kSamplesTree, kSamplesCallers, kSamplesThreads,
    kSamplesScopes, kSamplesLines, kSamplesIdle, kOs, kOsScopes, kPageFaults,
    kLimits, kRoofline, kMetrics, kActivity, kStalls, kStallsLines;

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_REPORTS_ALL_H_
