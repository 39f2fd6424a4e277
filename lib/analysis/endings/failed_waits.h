// Decides which waits of torch.distributed have failed. A wait that ends with
// an exception records no completed request. Occasionally a successful wait
// records none either, because Gloo wakes the waiting thread just before it
// marks the operation as finished. Only the other ranks' states distinguish the
// two cases.
#ifndef GPUPROF_LIB_ANALYSIS_ENDINGS_FAILED_WAITS_H_
#define GPUPROF_LIB_ANALYSIS_ENDINGS_FAILED_WAITS_H_

#include <vector>

#include "analysis/communication/membership.h"
#include "analysis/endings/end_state.h"

namespace gpuprof::analysis {

// Empties each rank's `possibly_failed_waits`, the waits that completed
// nothing. Such a wait counts as failed, and replaces its thread's entry in
// `threads`, if its operation cannot have succeeded or if it lasted as long as
// a timeout.
void ConfirmFailedWaits(const Membership& membership,
                        std::vector<EndState>& ranks);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ENDINGS_FAILED_WAITS_H_
