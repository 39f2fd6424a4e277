// Handles the signals that make `gpuprof monitor` exit: SIGINT, SIGTERM, SIGHUP
// and SIGPIPE. They stay blocked, and are accepted only while the main loop
// sleeps.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_SIGNALS_H_
#define GPUPROF_LIB_TOOLS_MONITOR_SIGNALS_H_

#include <cstdint>

namespace gpuprof::monitor {

// Blocks the signals, and starts a watchdog thread that ends the process if one
// stays pending for about five seconds. Call this before any other thread
// starts, so that all threads inherit the mask.
void BlockExitSignals();
// Sleeps until common::NowNs() reaches `time_ns`. Returns false if an exit
// signal arrives first.
bool SleepUntil(int64_t time_ns);

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_SIGNALS_H_
