// Records how this process is ending if not by exit(): by a signal, _exit, exec
// or MPI_Abort. The affected thread stores this "ending", and the trace writer
// copies it into each later chunk (block) of the trace. All functions are
// async-signal-safe.
#ifndef GPUPROF_LIB_COMMON_IDENTITY_ENDING_H_
#define GPUPROF_LIB_COMMON_IDENTITY_ENDING_H_

#include <optional>

#include "common/format/records.h"

namespace gpuprof::common {

// Stores an ending with the calling thread and the current time, unless one is
// stored already. The first ending is kept because it is the real cause:
// MPI_Abort, for example, goes on to call _exit.
void SetEnding(format::Ending::Kind kind, int code, bool from_outside = false);
// Forgets an ending that the calling thread announced but that did not happen,
// such as an exec that failed. An MPI_Abort is never forgotten.
void CancelEnding();
// Call in a forked child, which is not ending even if its parent is.
void ResetEndingAfterFork();

std::optional<format::Ending> CurrentEnding();

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_IDENTITY_ENDING_H_
