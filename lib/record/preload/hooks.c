// Stores and runs the two hooks that libgpuprof.so registers with the preloaded
// library: one saves the trace before a signal, _exit or exec ends the process,
// and the other resumes recording if the process goes on. Part of
// libgpuprof_preload.so and libgpuprof_mpi.so.
#include "record/preload/hooks.h"

#include <errno.h>
#include <unistd.h>

#include "record/preload/preload.h"

// The process that registered the hooks. A child inherits the value, but has
// another pid, and so does not run the hooks.
static _Atomic pid_t watched_pid;
static _Atomic GpuprofSaveHook save_hook;
static _Atomic GpuprofResumeHook resume_hook;

// NOLINTNEXTLINE(readability-identifier-naming)
void gpuprof_preload_watch(GpuprofSaveHook save, GpuprofResumeHook resume) {
  save_hook = save;
  resume_hook = resume;
  watched_pid = getpid();
  // PID 1, the first process of a container, ignores signals whose action is
  // the default, so a handler would change its behavior.
  if (watched_pid != 1) CatchFatalSignals();
}

// Checks whether the global symbol `daemon` resolves to this library, which
// then precedes libc in the lookup order. daemon() is the probe because
// sanitizers intercept the other functions that this library wraps, but not
// this one.
// NOLINTNEXTLINE(readability-identifier-naming)
int gpuprof_preload_intercepts(void) {
  Dl_info first;
  Dl_info own;
  return dladdr(dlsym(RTLD_DEFAULT, "daemon"), &first) != 0 &&
         dladdr((const void*)&watched_pid, &own) != 0 &&
         first.dli_fbase == own.dli_fbase;
}

bool IsWatched(void) { return watched_pid != 0 && watched_pid == getpid(); }

void RunSaveHook(int timeout_ms, GpuprofEnding ending, int code,
                 bool from_outside) {
  const int saved_errno = errno;
  const GpuprofSaveHook hook = save_hook;
  if (IsWatched()) hook(timeout_ms, ending, code, from_outside);
  errno = saved_errno;
}

void RunResumeHook(int timeout_ms) {
  const int saved_errno = errno;
  const GpuprofResumeHook hook = resume_hook;
  if (IsWatched()) hook(timeout_ms);
  errno = saved_errno;
}
