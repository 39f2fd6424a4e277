// Lets a source of records (source.h) stop the recording at process exit before
// the library that the source depends on, such as CUPTI, runs its own exit
// handlers.
#ifndef GPUPROF_LIB_RECORD_RECORDER_EXIT_ORDER_H_
#define GPUPROF_LIB_RECORD_RECORDER_EXIT_ORDER_H_

#include <cstdlib>

namespace gpuprof::recorder {

using ExitHandler = void (*)();

// The function that stops the recording at exit. Set once, when libgpuprof.so
// is loaded.
inline constinit ExitHandler exit_handler = nullptr;

// Makes recording stop before every exit handler registered so far, since
// atexit handlers run in reverse order. Each call permanently uses some memory.
inline void StopBeforeEarlierExitHandlers() {
  if (exit_handler != nullptr) std::atexit(exit_handler);
}

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_EXIT_ORDER_H_
