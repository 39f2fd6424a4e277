#include "analysis/reports/all.h"

namespace gpuprof::analysis {

absl::Span<const ReportKind* const> AllReports() {
  static constexpr const ReportKind* kAll[] = {
      &kOverview, &kGpus,   &kDevices, &kScopes,   &kTree,  &kKernels,
      &kGraphs,   &kCopies, &kApi,     &kCounters, &kMarks, &kThreads};
  return kAll;
}

}  // namespace gpuprof::analysis
