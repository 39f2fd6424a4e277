// Says in words what is missing from a job's traces.
#ifndef GPUPROF_LIB_ANALYSIS_WARNINGS_WARNINGS_H_
#define GPUPROF_LIB_ANALYSIS_WARNINGS_WARNINGS_H_

#include <string>
#include <vector>

#include "analysis/framework/selection.h"
#include "reader/job/job.h"

namespace gpuprof::analysis {

// One line for each kind of problem, however many processes have it.
std::vector<std::string> WarningsFor(const reader::JobSummary& job,
                                     bool all_ranks_wanted);

// Appends those of `more` that `warnings` lacks.
void AddNewWarnings(const std::vector<std::string>& more,
                    std::vector<std::string>& warnings);

// For those who read an export that was made with this filter.
std::vector<std::string> CaveatsOfCut(const Filter& filter);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_WARNINGS_WARNINGS_H_
