// What a chip can count, from CUPTI's own tables. It needs no GPU.
#ifndef GPUPROF_LIB_TOOLS_DOCTOR_CHIP_METRICS_H_
#define GPUPROF_LIB_TOOLS_DOCTOR_CHIP_METRICS_H_

#include <string>

#include "absl/status/statusor.h"
#include "analysis/framework/table.h"

namespace gpuprof::doctor {

struct MetricsRequest {
  std::string chip;     // Empty for that of the first GPU.
  std::string metrics;  // As the option has them. Empty for each named set.
  bool all = false;     // Every metric, instead of the sets.
  std::string cupti_library;
};

absl::StatusOr<analysis::Table> ListMetrics(const MetricsRequest& request);

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_TOOLS_DOCTOR_CHIP_METRICS_H_
