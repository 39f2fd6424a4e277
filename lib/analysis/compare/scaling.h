// The analysis behind `gpuprof scaling`: how a program's time changes with its
// number of ranks, GPUs or threads, which is called the size of a run.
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
  std::vector<uint32_t> sizes;  // One per run, or empty to detect them.
  bool weak = false;  // Weak scaling: the problem grows with the size.
};

struct Scaling {
  Table runs;  // `scaling`: one row per size.
  // `scaling-scopes`: what loses the most time at the largest size.
  Table scopes;
  // `scaling-times`: the self time of each row of `scopes` at each size.
  Table scope_times;
  std::string unit;  // What the size counts, such as "ranks".
  bool weak = false;
  std::optional<double> serial_fraction;  // Amdahl's law, fitted to all sizes.
  std::vector<std::string> warnings;
};

// Reads every run. Fails if one cannot be read, or if the runs do not have at
// least two sizes. Self time is a scope's time minus that of its children.
absl::StatusOr<Scaling> ComputeScaling(const ScalingRequest& request);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_SCALING_H_
