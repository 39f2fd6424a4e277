// Lets a source end the recording at exit before its library shuts down.
#ifndef GPUPROF_LIB_RECORD_RECORDER_EXIT_ORDER_H_
#define GPUPROF_LIB_RECORD_RECORDER_EXIT_ORDER_H_

#include <cstdlib>

namespace gpuprof::recorder {

using ExitHandler = void (*)();
inline constinit ExitHandler exit_handler = nullptr;

// Called once, when the library is loaded.
inline void SetExitHandler(ExitHandler handler) { exit_handler = handler; }

// At exit, stops recording ahead of every exit handler registered so far. Each
// call costs memory for good.
inline void StopBeforeEarlierExitHandlers() {
  if (exit_handler != nullptr) std::atexit(exit_handler);
}

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_EXIT_ORDER_H_
