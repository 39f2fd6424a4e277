// Builds the warnings that tell the user what is missing from a job's traces.
#ifndef GPUPROF_LIB_ANALYSIS_WARNINGS_WARNINGS_H_
#define GPUPROF_LIB_ANALYSIS_WARNINGS_WARNINGS_H_

#include <string>
#include <vector>

#include "analysis/framework/selection.h"
#include "reader/job/job.h"

namespace gpuprof::analysis {

// Returns one line for each kind of problem, however many processes have it.
// Ranks without a trace are reported only if `all_ranks_wanted`, which is false
// if the user picked ranks with --rank.
std::vector<std::string> WarningsFor(const reader::JobSummary& job,
                                     bool all_ranks_wanted);

// Appends each warning of `more` that `warnings` does not contain yet.
void AddNewWarnings(const std::vector<std::string>& more,
                    std::vector<std::string>& warnings);

// Returns the caveats to store in an export that was made with `filter`, so
// that its readers know what was cut.
std::vector<std::string> FilterCaveats(const Filter& filter);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_WARNINGS_WARNINGS_H_
