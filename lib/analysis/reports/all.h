// The list of the reports of `gpuprof stats`. Each report is defined in the
// file that has its name, or the first word of its name; samples_by.cc has
// `samples-lines`, `samples-scopes` and `samples-threads`, and waits.cc also
// has `clocks`. To add a report, add it to the list below.
#ifndef GPUPROF_LIB_ANALYSIS_REPORTS_ALL_H_
#define GPUPROF_LIB_ANALYSIS_REPORTS_ALL_H_

#include "analysis/framework/report.h"

namespace gpuprof::analysis {

// In the order in which the reports are printed. The list is a macro because it
// is used twice below: to declare each ReportKind, and to build the array of
// their addresses, which AllReports() returns.
#define GPUPROF_REPORTS                                                        \
  kOverview, kMetadata, kHang, kEfficiency, kWaits, kWaitsRanks, kClocks,      \
      kMpi, kMpiScopes, kMpiSizes, kNccl, kGpus, kDevices, kUtilization,       \
      kActivity, kTelemetry, kTelemetryHost, kTelemetryMetrics, kEnergy,       \
      kEnergyScopes, kEnergySteps, kLinks, kRanks, kScopesRanks, kSteps,       \
      kServing, kDrift, kIdle, kIdleScopes, kSamplesIdle, kCriticalPath,       \
      kScopes, kTree, kWork, kRequests, kRequestsTail, kRequestsSlowest,       \
      kOperators, kFlops, kFlopsScopes, kFlopsSteps, kKernels, kLimits,        \
      kRoofline, kMetrics, kStalls, kStallsLines, kLaunches, kGraphs, kCopies, \
      kMatrix, kMatrixNodes, kMemory, kMemoryTimeline, kMemoryScopes,          \
      kUnifiedMemory, kPageFaults, kApi, kOpenMp, kOpenMpLines, kSamples,      \
      kSamplesTree, kSamplesCallers, kSamplesLines, kSamplesThreads,           \
      kSamplesScopes, kPythonLines, kPythonStacks, kOs, kOsScopes, kCounters,  \
      kMarks, kThreads

extern const ReportKind GPUPROF_REPORTS;
inline constexpr std::array kAllReports = AddressesOf(GPUPROF_REPORTS);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_REPORTS_ALL_H_
