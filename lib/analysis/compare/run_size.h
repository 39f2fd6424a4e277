// Summarizes one run for `gpuprof scaling`: its number of ranks, GPUs and
// threads, its elapsed time, and where its slowest thread or GPU spent that
// time.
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
  // Reads the run. Fails if no recorded time passes `filter`, as when no
  // process enters the scope that --scope names.
  static absl::StatusOr<RunSize> Read(const reader::JobRequest& job,
                                      const Filter& filter);

  uint64_t ranks = 0;
  uint64_t gpus = 0;
  uint64_t threads = 0;    // OpenMP threads, or else the threads with scopes.
  int64_t elapsed_ns = 0;  // The slowest process's measured time; see JobTimes.
  bool uses_mpi = false;
  // The self time (without child scopes) of each scope, kernel, copy and MPI
  // call, on the thread or GPU where it is largest.
  std::map<RunTimes::Key, int64_t> self_ns;
  std::vector<std::string> warnings;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_RUN_SIZE_H_
