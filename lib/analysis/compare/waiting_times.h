// The reports from which `gpuprof diff` tells waiting from work. `gpuprof
// stats` does not offer them.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_WAITING_TIMES_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_WAITING_TIMES_H_

#include "analysis/framework/report.h"

namespace gpuprof::analysis {

// For each `kind`, `domain` and `name` of a diff, `waiting_ns`: the time that
// it spent in MPI, in calls that wait for a GPU, or as a kernel that
// communicates.
extern const ReportKind kWaitingTimes;

// One row if the job uses MPI: `elapsed_ns` of its slowest rank, from MPI_Init
// to MPI_Finalize.
extern const ReportKind kMpiElapsed;

// Whether a function of MPI, NCCL or CUDA only sets up or shuts down. The time
// of these differs widely from run to run.
bool IsStartUpCall(absl::string_view name);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_WAITING_TIMES_H_
