// Renders one sample of `gpuprof monitor JOB`: the job's step time and
// efficiency, and the state of each rank.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_JOB_VIEW_H_
#define GPUPROF_LIB_TOOLS_MONITOR_JOB_VIEW_H_

#include <optional>
#include <string>
#include <vector>

#include "tools/monitor/alerts.h"
#include "tools/monitor/job.h"

namespace gpuprof::monitor {

// The figures of a rank's latest steps, or the medians or means of all ranks.
struct Speed {
  static Speed Of(const Rank& rank);
  static Speed Of(const Job& job);

  std::optional<double> step_ns;  // Nullopt without step marks.
  // The share of the time outside communication calls. For a job, that is its
  // parallel efficiency.
  std::optional<double> efficiency;
};

// One line for the job, and one for each group of ranks in the same state.
std::vector<std::string> DescribeJob(const Job& job);
// JSON objects for the job and for each rank, one on each line.
std::string RenderJobAsJson(const Job& job, const std::vector<Alert>& firing,
                            int64_t unix_ns);

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_JOB_VIEW_H_
