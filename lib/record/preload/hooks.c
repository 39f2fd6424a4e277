#include "record/preload/hooks.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#include "record/preload/preload.h"

static _Atomic pid_t watched;
static _Atomic GpuprofHook on_save;
static _Atomic GpuprofHook on_resume;

// NOLINTNEXTLINE(readability-identifier-naming)
void gpuprof_preload_watch(GpuprofHook save, GpuprofHook resume) {
  on_save = save;
  on_resume = resume;
  watched = getpid();
  // The first process of a container does not die of a signal by default.
  if (watched != 1) CatchFatalSignals();
}

bool IsWatched(void) { return watched != 0 && watched == getpid(); }

static void Run(GpuprofHook hook, int wait_ms) {
  const int error = errno;
  if (IsWatched()) hook(wait_ms);
  errno = error;
}

void Save(int wait_ms) { Run(on_save, wait_ms); }

void Resume(int wait_ms) { Run(on_resume, wait_ms); }
