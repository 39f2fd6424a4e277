// The names of the two counters with which a program describes its steps, the
// iterations of its main loop (docs/api.md).
#ifndef GPUPROF_LIB_COMMON_FORMAT_STEP_COUNTERS_H_
#define GPUPROF_LIB_COMMON_FORMAT_STEP_COUNTERS_H_

#include "absl/strings/string_view.h"

namespace gpuprof::format {

// Its value is the number of the next step.
inline constexpr absl::string_view kNextStepCounter = "next step";
// The value 1 ends the step in progress, and the value 0 discards it.
inline constexpr absl::string_view kStepCompletedCounter = "step completed";

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_STEP_COUNTERS_H_
