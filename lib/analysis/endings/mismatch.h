// Finds a collective that the members of a communicator called differently,
// such as a barrier on one rank and an all-reduce on the others.
#ifndef GPUPROF_LIB_ANALYSIS_ENDINGS_MISMATCH_H_
#define GPUPROF_LIB_ANALYSIS_ENDINGS_MISMATCH_H_

#include <optional>

#include "analysis/endings/verdict.h"
#include "analysis/endings/wait_graph.h"

namespace gpuprof::analysis {

// Returns the first mismatch among the last collectives of a communicator.
// Different roots or sizes count only if a rank still waits for the collective.
std::optional<Verdict> FindMismatch(const EndStates& job,
                                    const WaitGraph& graph);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ENDINGS_MISMATCH_H_
