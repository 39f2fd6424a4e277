#include "analysis/reports/all.h"

namespace gpuprof::analysis {

absl::Span<const ReportKind* const> AllReports() {
  static constexpr const ReportKind* kAll[] = {
      &kOverview,     &kHang,          &kEfficiency,    &kWaits,
      &kWaitsRanks,   &kClocks,        &kMpi,           &kMpiScopes,
      &kMpiSizes,     &kNccl,          &kGpus,          &kDevices,
      &kUtilization,  &kTelemetry,     &kTelemetryHost, &kTelemetryMetrics,
      &kEnergy,       &kEnergyScopes,  &kEnergySteps,   &kLinks,
      &kRanks,        &kSteps,         &kIdle,          &kIdleScopes,
      &kCriticalPath, &kScopes,        &kTree,          &kOperators,
      &kKernels,      &kLaunches,      &kGraphs,        &kCopies,
      &kMatrix,       &kMatrixNodes,   &kMemory,        &kMemoryTimeline,
      &kMemoryScopes, &kUnifiedMemory, &kApi,           &kOpenMp,
      &kOpenMpLines,  &kCounters,      &kMarks,         &kThreads};
  return kAll;
}

}  // namespace gpuprof::analysis
