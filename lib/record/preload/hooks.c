#include "record/preload/hooks.h"

#include <errno.h>
#include <unistd.h>

#include "record/preload/preload.h"

// The process that registered the hooks. A child inherits the value, but has
// another pid, and so does not run the hooks.
static _Atomic pid_t watched_pid;
static _Atomic GpuprofHook save_hook;
static _Atomic GpuprofHook resume_hook;

// NOLINTNEXTLINE(readability-identifier-naming)
void gpuprof_preload_watch(GpuprofHook save, GpuprofHook resume) {
  save_hook = save;
  resume_hook = resume;
  watched_pid = getpid();
  // PID 1, the first process of a container, ignores signals whose action is
  // the default, so a handler would change its behavior.
  if (watched_pid != 1) CatchFatalSignals();
}

bool IsWatched(void) { return watched_pid != 0 && watched_pid == getpid(); }

static void RunHook(GpuprofHook hook, int timeout_ms) {
  const int saved_errno = errno;
  if (IsWatched()) hook(timeout_ms);
  errno = saved_errno;
}

void RunSaveHook(int timeout_ms) { RunHook(save_hook, timeout_ms); }

void RunResumeHook(int timeout_ms) { RunHook(resume_hook, timeout_ms); }
