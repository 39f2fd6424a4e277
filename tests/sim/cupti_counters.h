// The interface between the simulated hardware counters (cupti_counters.cc) and
// the rest of the simulated CUPTI. Only the build for CUDA 13.0 has counters
// and defines NVSIM_COUNTERS; in the others these hooks do nothing.
#ifndef GPUPROF_TESTS_SIM_CUPTI_COUNTERS_H_
#define GPUPROF_TESTS_SIM_CUPTI_COUNTERS_H_

#include <cupti_result.h>

#include <string>
#include <string_view>

#include "sim/record.h"

namespace nvsim {

// Checks that a tool (the profiler under test) may call the CUPTI function
// `name` now. Returns the error that the test injects for it, or CUPTI_SUCCESS.
CUptiResult CheckCall(const std::string& name);

#ifdef NVSIM_COUNTERS
// Adds a launch to the range profiler (CUPTI's per-kernel counters) and to the
// PC samples of its context.
// `captured` is true if the stream is capturing a graph.
// Returns whether the range profiler measures the kernel.
bool CountKernel(const Record& kernel, bool captured);
// Makes later PC samples refer to this cubin.
void RegisterCubin(std::string_view cubin);
// Whether any kind of counter is enabled in `context`, or in any context if
// `context` is zero.
bool CountersAreEnabled(uint32_t context);
#else
inline bool CountKernel(const Record& /*kernel*/, bool /*captured*/) {
  return false;
}
inline void RegisterCubin(std::string_view /*cubin*/) {}
inline bool CountersAreEnabled(uint32_t /*context*/) { return false; }
#endif

}  // namespace nvsim

#endif  // GPUPROF_TESTS_SIM_CUPTI_COUNTERS_H_
