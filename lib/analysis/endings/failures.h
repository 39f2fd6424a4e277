// Explains a job from how its processes ended: by a crash, MPI_Abort, _exit
// with an error, or a terminating signal. Each explanation is a Verdict.
#ifndef GPUPROF_LIB_ANALYSIS_ENDINGS_FAILURES_H_
#define GPUPROF_LIB_ANALYSIS_ENDINGS_FAILURES_H_

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "analysis/endings/end_states.h"
#include "analysis/endings/verdict.h"

namespace gpuprof::analysis {

// Whether the process died of a signal that its own code caused.
bool HasCrashed(const EndState& state);
// Whether the process died of any other signal, such as SIGTERM.
bool WasTerminated(const EndState& state);

// Returns the first process that crashed, aborted or called _exit with an
// error, followed by the processes that ended in the same way. Returns an empty
// list if a signal had already begun to terminate the job.
std::vector<const EndState*> FirstFailures(absl::Span<const EndState> states);
// Describes how the processes failed. `failed` is a non-empty result of
// FirstFailures.
Verdict FailureVerdict(const EndStates& job,
                       absl::Span<const EndState* const> failed);

// Returns a verdict if the processes were terminated from outside or are still
// running, and nullopt otherwise.
std::optional<Verdict> InterruptionVerdict(const EndStates& job,
                                           absl::Span<const EndState> states);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ENDINGS_FAILURES_H_
