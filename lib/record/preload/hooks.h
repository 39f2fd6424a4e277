// The interface that libgpuprof_preload.so exports to libgpuprof.so. `gpuprof
// run` preloads libgpuprof_preload.so into every process, so the preloaded code
// is plain C, depends only on libc, and catches no signals until
// gpuprof_preload_watch() is called.
//
// libgpuprof_mpi.so has the same code for signals, _exit and exec, so that a
// program that links it records how it ended (signal, _exit or exec) even
// without `gpuprof run`. If both libraries are loaded, the second one only
// forwards calls.
#ifndef GPUPROF_LIB_RECORD_PRELOAD_HOOKS_H_
#define GPUPROF_LIB_RECORD_PRELOAD_HOOKS_H_

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using,performance-enum-size): this is C.
typedef enum { kEndsBySignal, kEndsByExit, kEndsByExec } GpuprofEnding;
// `code` is the signal's number or the exit status. `from_outside` is nonzero
// for a signal that the process did not cause itself.
typedef void (*GpuprofSaveHook)(int timeout_ms, GpuprofEnding ending, int code,
                                int from_outside);
typedef void (*GpuprofResumeHook)(int timeout_ms);
// NOLINTEND(modernize-use-using,performance-enum-size)

// Registers two hooks and starts catching fatal signals. libgpuprof.so calls it
// in each process that records. `save` runs before this process ends without
// exit(): by a signal, _exit or exec. `resume` runs if the process goes on
// after `save`, as when an exec fails. Both must be async-signal-safe and
// return within `timeout_ms`.
__attribute__((visibility("default"))) void gpuprof_preload_watch(
    GpuprofSaveHook save, GpuprofResumeHook resume);

// Returns nonzero if the program's calls reach this library before libc. The
// calls bypass this library if it was loaded with dlopen, or only as another
// library's dependency. It could then not hide its signal handlers from the
// program.
__attribute__((visibility("default"))) int gpuprof_preload_intercepts(void);

// `signal` is the signal with which gpuprof samples call stacks. Keeps it
// unblocked in threads that later block all signals. Otherwise `signal` would
// stay pending there and be delivered to the program's sigwait or ppoll. Pass
// zero to turn this off.
__attribute__((visibility("default"))) void gpuprof_preload_keep_unblocked(
    int signal);

#ifdef __cplusplus
}
#endif

#endif  // GPUPROF_LIB_RECORD_PRELOAD_HOOKS_H_
