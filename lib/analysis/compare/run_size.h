// How large one run was, how long it took, and where its slowest thread or GPU
// spent that time.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_RUN_SIZE_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_RUN_SIZE_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/compare/run_times.h"

namespace gpuprof::analysis {

struct RunSize {
  static absl::StatusOr<RunSize> Of(const reader::JobRequest& job,
                                    const Filter& filter);

  uint64_t ranks = 0;
  uint64_t gpus = 0;
  uint64_t threads = 0;  // Of OpenMP, or else those that had scopes.
  int64_t elapsed_ns = 0;
  bool uses_mpi = false;
  // Without children, on the thread or GPU that has the most.
  std::map<RunTimes::Key, int64_t> own_ns;
  std::vector<std::string> warnings;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_RUN_SIZE_H_
