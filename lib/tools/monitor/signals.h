// The signals that end the monitor. It takes them while it sleeps.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_SIGNALS_H_
#define GPUPROF_LIB_TOOLS_MONITOR_SIGNALS_H_

#include <cstdint>

namespace gpuprof::monitor {

// Call it before any thread starts.
void BlockEndingSignals();
// Returns false if a signal came first.
bool SleepUntil(int64_t time_ns);

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_SIGNALS_H_
