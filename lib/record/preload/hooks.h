// The interface that libgpuprof_preload.so exports to libgpuprof.so. `gpuprof
// run` preloads libgpuprof_preload.so into every process, so the preloaded code
// is plain C, depends only on libc, and catches no signals until
// gpuprof_preload_watch() is called.
#ifndef GPUPROF_LIB_RECORD_PRELOAD_HOOKS_H_
#define GPUPROF_LIB_RECORD_PRELOAD_HOOKS_H_

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTNEXTLINE(modernize-use-using): this is C.
typedef void (*GpuprofHook)(int timeout_ms);

// Registers two hooks and starts catching fatal signals. libgpuprof.so calls it
// in each process that records under `gpuprof run`. `save` runs before this
// process ends without exit(): by a signal, _exit or exec. `resume` runs if the
// process goes on after `save`, as when an exec fails. Both must be
// async-signal-safe and return within `timeout_ms`.
__attribute__((visibility("default"))) void gpuprof_preload_watch(
    GpuprofHook save, GpuprofHook resume);

// `signal` is the signal with which gpuprof samples call stacks. Keeps it
// unblocked in threads that later block all signals. Otherwise `signal` would
// stay pending there and be delivered to the program's sigwait or ppoll. Pass
// zero to turn this off.
__attribute__((visibility("default"))) void gpuprof_preload_keep_open(
    int signal);

#ifdef __cplusplus
}
#endif

#endif  // GPUPROF_LIB_RECORD_PRELOAD_HOOKS_H_
