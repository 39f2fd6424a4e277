// Interposes on the libc functions that end or replace a process without
// running its atexit handlers (_exit, daemon, the exec family), to save the
// trace first. Part of libgpuprof_preload.so and libgpuprof_mpi.so. The saving
// is done by hooks that libgpuprof.so registers, and IsWatched() says whether
// they are registered in this process; see preload.h.
#include <alloca.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "record/preload/preload.h"

// The longest wait for a hook.
enum { kTimeoutMs = 5000 };

DECLARE_NEXT(_exit)
DECLARE_NEXT(daemon)
DECLARE_NEXT(execve)
DECLARE_NEXT(execvpe)
DECLARE_NEXT(fexecve)
DECLARE_NEXT(quick_exit)

static void PrepareToEnd(GpuprofEnding ending, int status) {
  RunSaveHook(kTimeoutMs, ending, status, /*from_outside=*/false);
  WaitIfDyingOfSignal();
}

// The status that quick_exit was given.
static _Atomic int quick_exit_status;

static void AtQuickExit(void) { PrepareToEnd(kEndsByExit, quick_exit_status); }

// Resumes recording and returns `result`. It is reached when an exec has
// failed, or when daemon() returns.
static int ResumeAfter(int result) {
  RunResumeHook(kTimeoutMs);
  return result;
}

// Keeps exit() from ending the process while another thread is saving the trace
// for a fatal signal.
__attribute__((destructor)) static void AtExit(void) { WaitIfDyingOfSignal(); }

// quick_exit runs its handlers in reverse order, so this one runs last.
__attribute__((constructor)) static void AtLoad(void) {
  at_quick_exit(AtQuickExit);
}

// Saving stops the recording, so it is skipped for an exec that is certain to
// fail.
static bool IsExecutable(const char* path) {
  return faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0;
}

// Searches PATH as execvp does. Returns true when in doubt.
static bool IsExecutableInPath(const char* file) {
  const char* dirs = getenv("PATH");
  if (strchr(file, '/') != NULL) return IsExecutable(file);
  if (dirs == NULL) return true;
  while (true) {
    const char* end = strchrnul(dirs, ':');
    char path[PATH_MAX];
    if ((size_t)(end - dirs) + strlen(file) + 2 > sizeof(path)) return true;
    char* name = mempcpy(path, dirs, end - dirs);
    if (name != path) *name++ = '/';
    stpcpy(name, file);
    if (IsExecutable(path)) return true;
    if (*end == '\0') return false;
    dirs = end + 1;
  }
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
EXPORTED void _exit(int status) {
  PrepareToEnd(kEndsByExit, status);
  NEXT(_exit)(status);
  __builtin_unreachable();
}

EXPORTED void _Exit(int status) { _exit(status); }

EXPORTED void quick_exit(int status) {
  quick_exit_status = status;
  NEXT(quick_exit)(status);
  __builtin_unreachable();
}

// daemon() ends the parent through glibc's internal _exit, which cannot be
// interposed.
EXPORTED int daemon(int nochdir, int noclose) {
  PrepareToEnd(kEndsByExit, 0);
  return ResumeAfter(NEXT(daemon)(nochdir, noclose));
}

EXPORTED int execve(const char* path, char* const argv[], char* const envp[]) {
  if (!IsWatched() || !IsExecutable(path)) {
    return NEXT(execve)(path, argv, envp);
  }
  PrepareToEnd(kEndsByExec, 0);
  return ResumeAfter(NEXT(execve)(path, argv, envp));
}

EXPORTED int execvpe(const char* file, char* const argv[], char* const envp[]) {
  if (!IsWatched() || !IsExecutableInPath(file)) {
    return NEXT(execvpe)(file, argv, envp);
  }
  PrepareToEnd(kEndsByExec, 0);
  return ResumeAfter(NEXT(execvpe)(file, argv, envp));
}

EXPORTED int fexecve(int fd, char* const argv[], char* const envp[]) {
  PrepareToEnd(kEndsByExec, 0);
  return ResumeAfter(NEXT(fexecve)(fd, argv, envp));
}

EXPORTED int execv(const char* path, char* const argv[]) {
  return execve(path, argv, environ);
}

EXPORTED int execvp(const char* file, char* const argv[]) {
  return execvpe(file, argv, environ);
}

// Implements the execl family: collects the variadic arguments into an argv and
// calls `exec`. `has_envp` is true for execle, which has the environment as one
// more argument after the null that ends the list.
static int ExecList(int (*exec)(const char*, char* const*, char* const*),
                    const char* file, const char* first, va_list* rest,
                    bool has_envp) {
  size_t count = 1;
  va_list counting;
  va_copy(counting, *rest);
  for (const char* arg = first; arg != NULL; arg = va_arg(counting, char*)) {
    ++count;
  }
  va_end(counting);
  char** argv = (char**)alloca(count * sizeof(char*));
  argv[0] = (char*)first;
  for (size_t i = 1; i < count; ++i) argv[i] = va_arg(*rest, char*);
  return exec(file, argv, has_envp ? va_arg(*rest, char**) : environ);
}

#define DEFINE_EXEC_LIST(function, exec, has_envp)                   \
  EXPORTED int function(const char* file, const char* first, ...) {  \
    va_list rest;                                                    \
    va_start(rest, first);                                           \
    const int result = ExecList(exec, file, first, &rest, has_envp); \
    va_end(rest);                                                    \
    return result;                                                   \
  }

DEFINE_EXEC_LIST(execl, execve, false)
DEFINE_EXEC_LIST(execle, execve, true)
DEFINE_EXEC_LIST(execlp, execvpe, false)
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
