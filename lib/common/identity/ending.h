// How this process is ending, if not by exit(). The thread on which it happens
// stores the ending, and the trace writer copies it into each later chunk.
// All functions are async-signal-safe.
#ifndef GPUPROF_LIB_COMMON_IDENTITY_ENDING_H_
#define GPUPROF_LIB_COMMON_IDENTITY_ENDING_H_

#include <optional>

#include "common/format/records.h"

namespace gpuprof::common {

// Stores an ending with the calling thread and the current time, unless one is
// stored already. The first is the cause: MPI_Abort calls _exit, for example.
void SetEnding(format::Ending::Kind kind, int code, bool from_outside = false);
// Forgets an ending that the calling thread announced but that did not happen,
// such as an exec that failed.
void CancelEnding();
// Call in a forked child, which is not ending even if its parent is.
void ResetEndingAfterFork();

std::optional<format::Ending> CurrentEnding();

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_IDENTITY_ENDING_H_
