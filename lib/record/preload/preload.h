// What the files of libgpuprof_preload.so share.
#ifndef GPUPROF_LIB_RECORD_PRELOAD_PRELOAD_H_
#define GPUPROF_LIB_RECORD_PRELOAD_PRELOAD_H_

#include <dlfcn.h>
#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))

// NEXT(f) is the function that the program would have called. dlsym is not safe
// after vfork or in a handler, so DECLARE_NEXT(f) looks it up at load.
#define DECLARE_NEXT(function)                                    \
  static __typeof__(function)* next_##function;                   \
  __attribute__((constructor)) static void Find##function(void) { \
    *(void**)&next_##function = dlsym(RTLD_NEXT, #function);      \
  }
#define NEXT(function) \
  (next_##function != NULL ? (void)0 : Find##function(), next_##function)

// False in a forked child until it records, and always after vfork.
bool IsWatched(void);
// Both do nothing unless it is.
void Save(int wait_ms);
void Resume(int wait_ms);

void CatchFatalSignals(void);
// A thread that would end the process waits here while a signal is doing so.
void YieldToFatalSignal(void);

#endif  // GPUPROF_LIB_RECORD_PRELOAD_PRELOAD_H_
