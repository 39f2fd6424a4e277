// Declarations shared by the files of libgpuprof_preload.so, which interposes
// on libc functions so that the trace is saved before the process ends.
#ifndef GPUPROF_LIB_RECORD_PRELOAD_PRELOAD_H_
#define GPUPROF_LIB_RECORD_PRELOAD_PRELOAD_H_

#include <dlfcn.h>
#include <stdbool.h>

#include "record/preload/hooks.h"

#define EXPORTED __attribute__((visibility("default")))

// NEXT(f) is the definition of f that the program would have called without
// libgpuprof_preload.so. dlsym is not safe after vfork or in a signal handler,
// so DECLARE_NEXT(f) looks f up in a constructor.
#define DECLARE_NEXT(function)                                    \
  static __typeof__(function)* next_##function;                   \
  __attribute__((constructor)) static void Find##function(void) { \
    *(void**)&next_##function = dlsym(RTLD_NEXT, #function);      \
  }
#define NEXT(function) \
  (next_##function != NULL ? (void)0 : Find##function(), next_##function)

// Whether libgpuprof.so has registered its hooks in this process, by calling
// gpuprof_preload_watch() of hooks.h. False in a forked child until it starts
// recording, and always false after vfork.
bool IsWatched(void);
// These run the hooks given to gpuprof_preload_watch(), if IsWatched(). They
// are async-signal-safe and preserve errno.
void RunSaveHook(int timeout_ms, GpuprofEnding ending, int code,
                 bool from_outside);
void RunResumeHook(int timeout_ms);

// Installs handlers that save the trace before a signal kills the process.
void CatchFatalSignals(void);
// Call this before ending the process. If another thread is handling a fatal
// signal, it waits (with a timeout) for that signal to kill the process.
void WaitIfDyingOfSignal(void);

#endif  // GPUPROF_LIB_RECORD_PRELOAD_PRELOAD_H_
