// The names with which a program describes its steps, the iterations of its
// main loop: two counters (docs/api.md), and the scopes of serving engines.
#ifndef GPUPROF_LIB_COMMON_FORMAT_STEP_COUNTERS_H_
#define GPUPROF_LIB_COMMON_FORMAT_STEP_COUNTERS_H_

#include "absl/strings/string_view.h"

namespace gpuprof::format {

// Its value is the number of the next step.
inline constexpr absl::string_view kNextStepCounter = "next step";
// The value 1 ends the step in progress, and the value 0 discards it.
inline constexpr absl::string_view kStepCompletedCounter = "step completed";

// How the names begin that vLLM and SGLang give to the scopes of their steps.
inline constexpr absl::string_view kVllmStepPrefix = "execute_";
inline constexpr absl::string_view kSglangStepPrefix = "step[";

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_STEP_COUNTERS_H_
