// How a program's time changes with the number of its ranks, GPUs or threads.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_SCALING_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_SCALING_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/framework/selection.h"
#include "analysis/framework/table.h"
#include "reader/job/job.h"

namespace gpuprof::analysis {

struct ScalingRequest {
  reader::JobRequest job;  // Each path is one run.
  Filter filter;
  std::vector<uint32_t> sizes;  // One for each run, or empty to count them.
  bool weak = false;
};

struct Scaling {
  Table runs;
  Table scopes;       // Those that lose the most at the largest size first.
  Table scope_times;  // One row for each of those and each size.
  std::string unit;   // As in "ranks".
  bool weak = false;
  std::optional<double> serial_fraction;
  std::vector<std::string> warnings;
};

absl::StatusOr<Scaling> ComputeScaling(const ScalingRequest& request);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_SCALING_H_
