// What libgpuprof_preload.so offers to libgpuprof.so. `gpuprof run` preloads it
// into every process, so it is C, needs only libc, and does nothing until this
// is called.
#ifndef GPUPROF_LIB_RECORD_PRELOAD_HOOKS_H_
#define GPUPROF_LIB_RECORD_PRELOAD_HOOKS_H_

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTNEXTLINE(modernize-use-using): this is C.
typedef void (*GpuprofHook)(int wait_ms);

// From now on `save` runs before this process ends without exit(): by a signal,
// _exit or exec. `resume` runs if an exec failed. Both must be safe in a signal
// handler, and return within `wait_ms`.
__attribute__((visibility("default"))) void gpuprof_preload_watch(
    GpuprofHook save, GpuprofHook resume);

// From now on a thread that blocks all signals leaves this one open, or it
// would wait there for sigwait or ppoll. Zero ends that.
__attribute__((visibility("default"))) void gpuprof_preload_keep_open(
    int signal);

#ifdef __cplusplus
}
#endif

#endif  // GPUPROF_LIB_RECORD_PRELOAD_HOOKS_H_
