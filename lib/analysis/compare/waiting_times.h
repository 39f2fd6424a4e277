// Internal reports that let `gpuprof diff` distinguish waiting from work. They
// are not in AllReports(), so `gpuprof stats` does not offer them.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_WAITING_TIMES_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_WAITING_TIMES_H_

#include "analysis/framework/report.h"

namespace gpuprof::analysis {

// One row for each scope, call or kernel that waited. The columns `kind`,
// `domain` and `name` identify it, as in RunTimes::Key (run_times.h).
// `waiting_ns` is the time that the row spent in MPI, in calls that wait for a
// GPU, in start-up calls (see IsStartUpCall), or running as a communication
// kernel.
extern const ReportKind kWaitingTimes;

// One row if the job uses MPI. `elapsed_ns` is the slowest rank's time from
// MPI_Init to MPI_Finalize.
extern const ReportKind kMpiElapsed;

// Returns whether an MPI, NCCL or CUDA function only initializes or shuts down.
// The time of such calls varies widely from run to run.
bool IsStartUpCall(absl::string_view name);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_WAITING_TIMES_H_
