// `gpuprof metrics`: lists the hardware metrics that a GPU chip supports. The
// list comes from CUPTI's own tables, so no GPU is needed.
#ifndef GPUPROF_LIB_TOOLS_DOCTOR_CHIP_METRICS_H_
#define GPUPROF_LIB_TOOLS_DOCTOR_CHIP_METRICS_H_

#include <string>

#include "absl/status/statusor.h"
#include "analysis/framework/table.h"

namespace gpuprof::doctor {

struct MetricsRequest {
  std::string chip;  // Such as "GH100". Empty for the first GPU's chip.
  // In the syntax of `gpuprof run --metrics`, such as "memory,flops". Empty to
  // list each predefined set.
  std::string metrics;
  bool all = false;           // List every metric instead of the sets.
  std::string cupti_library;  // Empty to search for libcupti.
};

// Returns every metric of the chip if request.all is set. Otherwise returns the
// replay passes (runs of a kernel) that request.metrics need, or that each of
// gpuprof's predefined sets of metrics needs.
absl::StatusOr<analysis::Table> ListMetrics(const MetricsRequest& request);

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_TOOLS_DOCTOR_CHIP_METRICS_H_
