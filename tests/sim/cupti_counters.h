// The simulated hardware counters, and their ties to the rest of CUPTI.
#ifndef GPUPROF_TESTS_SIM_CUPTI_COUNTERS_H_
#define GPUPROF_TESTS_SIM_CUPTI_COUNTERS_H_

#include <cupti_result.h>

#include <string>
#include <string_view>

#include "sim/record.h"

namespace nvsim {

// Checks that a tool may call it now, and returns the failure to inject.
CUptiResult Enter(const std::string& name);

#ifdef NVSIM_COUNTERS
void CountKernel(const Record& kernel, bool captured);
void NoteCubin(std::string_view cubin);
// Zero stands for any context.
bool CountersAreEnabled(uint32_t context);
#else
inline void CountKernel(const Record& /*kernel*/, bool /*captured*/) {}
inline void NoteCubin(std::string_view /*cubin*/) {}
inline bool CountersAreEnabled(uint32_t /*context*/) { return false; }
#endif

}  // namespace nvsim

#endif  // GPUPROF_TESTS_SIM_CUPTI_COUNTERS_H_
