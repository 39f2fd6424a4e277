// Replaces chip_metrics.cc in a build without CUPTI's profiler headers, so that
// `gpuprof metrics` fails with an explanation.
#include "tools/doctor/chip_metrics.h"

namespace gpuprof::doctor {

absl::StatusOr<analysis::Table> ListMetrics(const MetricsRequest& /*request*/) {
  return absl::UnavailableError(
      "this gpuprof was built without CUPTI's headers of CUDA 12.6 or later");
}

}  // namespace gpuprof::doctor
