// Summarizes one run for `gpuprof diff`: the time of each scope, kernel, copy
// and call, summed over the processes. It is built from the tables of reports
// such as `scopes` and `kernels`.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_RUN_TIMES_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_RUN_TIMES_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/compare/estimate.h"
#include "analysis/framework/selection.h"
#include "reader/job/job.h"

namespace gpuprof::analysis {

struct RunTimes {
  // The names of two rows of kind "run", which describe the run as a whole.
  static constexpr char kRecordedTime[] = "(recorded time)";
  static constexpr char kMpiTime[] = "(MPI_Init to MPI_Finalize)";

  // Identifies a row of the diff.
  struct Key {
    auto operator<=>(const Key&) const = default;

    std::string kind;  // "run", "scope", "kernel", "copy" or "call".
    // The namespace of a scope's name, such as "nvtx" or "MPI". Empty for
    // kernels, copies, and CUDA or OpenCL calls.
    std::string domain;
    std::string name;
  };
  struct Times {
    int64_t count = 0;  // The number of instances (executions).
    Estimate total_ns;  // The variance comes from the spread of the instances.
    // Whether the row covers other rows, as "(all kernels)" and kRecordedTime
    // do.
    bool is_aggregate = false;
    // The part of `total_ns` spent waiting for MPI or a GPU; see
    // waiting_times.h.
    double waiting_ns = 0;
  };

  static absl::StatusOr<RunTimes> Read(const reader::JobRequest& job,
                                       const Filter& filter);

  std::map<Key, Times> times;
  // The mean of each hardware counter per launch, by kernel and metric name.
  std::map<std::pair<std::string, std::string>, Estimate> metrics;
  // The values that the processes have for each kind and key of metadata.
  std::map<std::pair<std::string, std::string>, std::set<std::string>> metadata;
  size_t processes = 0;
  bool gpu_recorded = false;
  bool is_complete = true;  // Every process finished, and lost no events.
  std::vector<std::string> warnings;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_RUN_TIMES_H_
