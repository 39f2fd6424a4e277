// Decides whether the process behind an unfinished trace is still running.
#ifndef GPUPROF_LIB_ANALYSIS_ENDINGS_LIVENESS_H_
#define GPUPROF_LIB_ANALYSIS_ENDINGS_LIVENESS_H_

#include <cstdint>

#include "analysis/endings/end_state.h"

namespace gpuprof::analysis {

// Returns kRunning, kRecent or kSilent. `start_ns` and `end_ns` are the
// wall-clock times at which the trace begins and ends. A process of this host
// is looked up in /proc. For another host, the age of the trace decides.
EndState::Fate FateOfUnfinishedTrace(const format::Process& process,
                                     int64_t start_ns, int64_t end_ns);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ENDINGS_LIVENESS_H_
