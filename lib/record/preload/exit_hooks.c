// The functions that end or replace a process without its exit handlers.
#include <alloca.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "record/preload/preload.h"

enum { kWaitMs = 5000 };

DECLARE_NEXT(_exit)
DECLARE_NEXT(daemon)
DECLARE_NEXT(execve)
DECLARE_NEXT(execvpe)
DECLARE_NEXT(fexecve)

static void BeforeEnding(void) {
  Save(kWaitMs);
  YieldToFatalSignal();
}

static int AfterFailure(int result) {
  Resume(kWaitMs);
  return result;
}

__attribute__((destructor)) static void AtExit(void) { YieldToFatalSignal(); }

// The first handler to be registered runs last.
__attribute__((constructor)) static void AtLoad(void) {
  at_quick_exit(BeforeEnding);
}

// Saving ends the window, so it is not done for an exec that is sure to fail.
static bool CanRun(const char* path) {
  return faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0;
}

static bool CanRunFromPath(const char* file) {
  const char* folders = getenv("PATH");
  if (strchr(file, '/') != NULL) return CanRun(file);
  if (folders == NULL) return true;
  while (true) {
    const char* end = strchrnul(folders, ':');
    char path[PATH_MAX];
    if ((size_t)(end - folders) + strlen(file) + 2 > sizeof(path)) return true;
    char* name = mempcpy(path, folders, end - folders);
    if (name != path) *name++ = '/';
    stpcpy(name, file);
    if (CanRun(path)) return true;
    if (*end == '\0') return false;
    folders = end + 1;
  }
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
EXPORTED void _exit(int status) {
  BeforeEnding();
  NEXT(_exit)(status);
  __builtin_unreachable();
}

EXPORTED void _Exit(int status) { _exit(status); }

// Its parent ends through glibc's own _exit.
EXPORTED int daemon(int keep_folder, int keep_streams) {
  BeforeEnding();
  return AfterFailure(NEXT(daemon)(keep_folder, keep_streams));
}

EXPORTED int execve(const char* path, char* const arguments[],
                    char* const variables[]) {
  if (!IsWatched() || !CanRun(path)) {
    return NEXT(execve)(path, arguments, variables);
  }
  BeforeEnding();
  return AfterFailure(NEXT(execve)(path, arguments, variables));
}

EXPORTED int execvpe(const char* file, char* const arguments[],
                     char* const variables[]) {
  if (!IsWatched() || !CanRunFromPath(file)) {
    return NEXT(execvpe)(file, arguments, variables);
  }
  BeforeEnding();
  return AfterFailure(NEXT(execvpe)(file, arguments, variables));
}

EXPORTED int fexecve(int file, char* const arguments[],
                     char* const variables[]) {
  BeforeEnding();
  return AfterFailure(NEXT(fexecve)(file, arguments, variables));
}

EXPORTED int execv(const char* path, char* const arguments[]) {
  return execve(path, arguments, environ);
}

EXPORTED int execvp(const char* file, char* const arguments[]) {
  return execvpe(file, arguments, environ);
}

static int ExecList(int (*exec)(const char*, char* const*, char* const*),
                    const char* file, const char* first, va_list* rest,
                    bool has_variables) {
  size_t count = 1;
  va_list counting;
  va_copy(counting, *rest);
  for (const char* at = first; at != NULL; at = va_arg(counting, char*)) {
    ++count;
  }
  va_end(counting);
  char** arguments = (char**)alloca(count * sizeof(char*));
  arguments[0] = (char*)first;
  for (size_t i = 1; i < count; ++i) arguments[i] = va_arg(*rest, char*);
  return exec(file, arguments, has_variables ? va_arg(*rest, char**) : environ);
}

#define DEFINE_EXEC_LIST(function, exec, has_variables)                   \
  EXPORTED int function(const char* file, const char* first, ...) {       \
    va_list rest;                                                         \
    va_start(rest, first);                                                \
    const int result = ExecList(exec, file, first, &rest, has_variables); \
    va_end(rest);                                                         \
    return result;                                                        \
  }

DEFINE_EXEC_LIST(execl, execve, false)
DEFINE_EXEC_LIST(execle, execve, true)
DEFINE_EXEC_LIST(execlp, execvpe, false)
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
