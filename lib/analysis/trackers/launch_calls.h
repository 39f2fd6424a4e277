// Says whether a trace can link GPU work to the scopes that launched it.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_LAUNCH_CALLS_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_LAUNCH_CALLS_H_

#include <algorithm>

#include "reader/model/model.h"

namespace gpuprof::analysis {

// False without GPU activity, and with the option gpu_detail=kernels.
inline bool HasLaunchCalls(const reader::ProcessSummary& summary) {
  return summary.gpu_recorded &&
         std::ranges::none_of(
             summary.sources, [](const format::SourceStatus& source) {
               return source.name == format::kCudaCallSource &&
                      source.state == format::SourceState::kOff;
             });
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_LAUNCH_CALLS_H_
