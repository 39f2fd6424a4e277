// A sentence on a trace that has telemetry, but no GPU work.
#ifndef GPUPROF_LIB_ANALYSIS_ADVICE_TELEMETRY_VERDICT_H_
#define GPUPROF_LIB_ANALYSIS_ADVICE_TELEMETRY_VERDICT_H_

#include <string>

#include "absl/strings/str_cat.h"
#include "analysis/telemetry/physical_gpus.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {

// Of each GPU's mean utilization. Empty if none has one.
inline std::string UtilizationSentence(const PhysicalGpus& telemetry) {
  double sum = 0;
  uint64_t gpus = 0;
  for (const PhysicalGpuTotals* gpu : telemetry.Gpus()) {
    if (const auto share = gpu->Mean(format::Metric::kUtilization)) {
      sum += *share;
      ++gpus;
    }
  }
  if (gpus == 0) return "";
  return absl::StrCat("The driver saw ", Counted(gpus, "GPU", "GPUs"),
                      " in use for ", Readable(Ratio(sum, gpus), Unit::kShare),
                      " of the time. What ran is not on record.");
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ADVICE_TELEMETRY_VERDICT_H_
