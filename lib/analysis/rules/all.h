// Each is defined in the file of its name.
#ifndef GPUPROF_LIB_ANALYSIS_RULES_ALL_H_
#define GPUPROF_LIB_ANALYSIS_RULES_ALL_H_

#include "analysis/framework/rule.h"

namespace gpuprof::analysis {

MakeRule Starvation, Loading, Stalls, SmallWork, Overlap, Allocations, Paging,
    LowOccupancy, Communication, Throttling, SlowGpu, BusyWaiting, StuckWork;

inline constexpr MakeRule* kAllRules[] = {
    Starvation,  Loading,     Stalls,       SmallWork,     Overlap,
    Allocations, Paging,      LowOccupancy, Communication, Throttling,
    SlowGpu,     BusyWaiting, StuckWork};

// These take each gap between GPU work for idle time, and look for its cause in
// the CUDA calls.
inline constexpr MakeRule* kRulesOnIdleTime[] = {
    Starvation, Loading, Stalls, SmallWork, Overlap, Allocations, Paging};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_RULES_ALL_H_
