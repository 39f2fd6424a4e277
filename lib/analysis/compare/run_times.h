// What one run spent on each scope, kernel, copy and call.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_RUN_TIMES_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_RUN_TIMES_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/compare/estimate.h"
#include "analysis/framework/selection.h"
#include "reader/job/job.h"

namespace gpuprof::analysis {

struct RunTimes {
  static constexpr char kRecordedTime[] = "(recorded time)";
  static constexpr char kMpiTime[] = "(MPI_Init to MPI_Finalize)";

  struct Key {
    auto operator<=>(const Key&) const = default;

    std::string kind;  // run, scope, kernel, copy or call.
    std::string domain;
    std::string name;
  };
  struct Times {
    int64_t count = 0;
    Estimate total_ns;  // Its variance is from the spread of the instances.
    bool sums_others = false;
    double waiting_ns = 0;  // Of total_ns. See kWaitingTimes.
  };

  static absl::StatusOr<RunTimes> Of(const reader::JobRequest& job,
                                     const Filter& filter);

  std::map<Key, Times> times;
  // The mean of a launch, by kernel and metric.
  std::map<std::pair<std::string, std::string>, Estimate> metrics;
  size_t processes = 0;
  bool gpu_recorded = false;
  bool whole = true;  // Finished, and nothing dropped or missing.
  std::vector<std::string> warnings;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_RUN_TIMES_H_
