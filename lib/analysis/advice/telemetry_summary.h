// The summary of a trace that has GPU telemetry, such as an nvidia-smi log, but
// no kernels or copies. `gpuprof advise` and the HTML report share it.
#ifndef GPUPROF_LIB_ANALYSIS_ADVICE_TELEMETRY_SUMMARY_H_
#define GPUPROF_LIB_ANALYSIS_ADVICE_TELEMETRY_SUMMARY_H_

#include <string>

#include "absl/strings/str_cat.h"
#include "analysis/telemetry/physical_gpus.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {

// Returns a sentence that gives the utilization, averaged over the GPUs.
// Returns an empty string if no GPU has a utilization sample.
inline std::string UtilizationSummary(const PhysicalGpus& telemetry) {
  double sum = 0;
  uint64_t gpus = 0;
  for (const PhysicalGpuTotals* gpu : telemetry.Gpus()) {
    if (const auto share = gpu->Mean(format::Metric::kUtilization)) {
      sum += *share;
      ++gpus;
    }
  }
  if (gpus == 0) return "";
  return absl::StrCat("The driver reported ", Counted(gpus, "GPU", "GPUs"),
                      " in use for ", Readable(Ratio(sum, gpus), Unit::kShare),
                      " of the time. No GPU work was recorded.");
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ADVICE_TELEMETRY_SUMMARY_H_
