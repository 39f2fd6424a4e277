// The verdicts that follow from the endings that processes recorded: a crash,
// MPI_Abort, _exit with an error, or a signal that terminates.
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
// Whether it died of any other signal, such as SIGTERM.
bool WasTerminated(const EndState& state);

// Returns the process that crashed, aborted or called _exit with an error
// first, followed by those that ended in the same way. Returns none if a signal
// had begun to terminate the job before.
std::vector<const EndState*> FirstFailures(absl::Span<const EndState> states);
// `failed` is a non-empty result of FirstFailures.
Verdict FailureVerdict(const EndStates& job,
                       absl::Span<const EndState* const> failed);

// Says that the processes were terminated from outside or are still running, if
// they were or are.
std::optional<Verdict> InterruptionVerdict(const EndStates& job,
                                           absl::Span<const EndState> states);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ENDINGS_FAILURES_H_
