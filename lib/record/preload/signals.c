// Saves the trace before a signal kills the process. Part of
// libgpuprof_preload.so and libgpuprof_mpi.so.
//
// The fatal-signal handler is installed only for signals whose action is
// SIG_DFL, and sigaction and signal keep reporting SIG_DFL to the program. The
// reported action matters: Python, for example, installs its own handler only
// if it sees the default. The fatal-signal handler calls none of the program's
// handlers, so they cannot re-enter it.
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "record/preload/preload.h"
#include "record/preload/signal_origin.h"

// kTimeoutMs limits the time for saving the trace. The two sizes are those of
// the alternate signal stack and its guard area.
enum { kTimeoutMs = 1500, kStackBytes = 1 << 20, kGuardBytes = 1 << 16 };

typedef struct sigaction Action;

DECLARE_NEXT(sigaction)

// Set by CatchFatalSignals() for each catchable signal that kills by default.
static _Atomic bool is_managed[NSIG];
// The action that the program set, for signals where a handler of this file has
// replaced it.
static Action user_actions[NSIG];
// Whether the signal that last ran a one-shot handler came from outside. Such
// handlers raise the signal again, which hides its origin.
static _Atomic bool came_from_outside[NSIG];
// Set to getpid() once a thread starts handling a fatal signal.
static _Atomic pid_t dying_pid;

static bool KillsByDefault(int signum) {
  switch (signum) {
    case SIGKILL:  // Fatal, but cannot be caught.
    case SIGCHLD:
    case SIGCONT:
    case SIGSTOP:
    case SIGTSTP:
    case SIGTTIN:
    case SIGTTOU:
    case SIGURG:
    case SIGWINCH:
      return false;
    default:
      return true;
  }
}

// Gives the thread that handles a fatal signal time to save and end the
// process.
static void WaitForDeath(void) {
  for (int waited_ms = 0; waited_ms < 2 * kTimeoutMs; waited_ms += 10) {
    const struct timespec pause = {0, 10000000};
    syscall(SYS_nanosleep, &pause, NULL);
  }
}

void WaitIfDyingOfSignal(void) {
  if (dying_pid != 0 && dying_pid == getpid()) WaitForDeath();
}

// Saves the trace, if libgpuprof.so has registered its hooks in this process
// (IsWatched), and then lets the signal kill the process. If several threads
// get here, the first saves and the others wait.
static void OnFatalSignal(int signum, siginfo_t* info, void* context) {
  (void)context;
  if (IsWatched()) {
    if (atomic_exchange(&dying_pid, getpid()) == getpid()) WaitForDeath();
    RunSaveHook(kTimeoutMs, kEndsBySignal, signum,
                IsFromOutside(signum, info) ||
                    (came_from_outside[signum] && !IsFault(signum, info)));
  }
  const Action default_action = {.sa_handler = SIG_DFL};
  NEXT(sigaction)(signum, &default_action, NULL);
  // Raise the signal again with its original siginfo, for the core file.
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), signum,
              info) != 0) {
    raise(signum);
  }
  // The signal is blocked in this handler, so it is now pending. For a fault,
  // let it be delivered on return, so that the core file shows the faulting
  // instruction. Otherwise unblock it, which ends the process here.
  if (IsFault(signum, info)) return;
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signum);
  pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static void InstallHandler(int signum);

// Wraps a program's handler that has SA_RESETHAND. The kernel has just restored
// SIG_DFL, so install the fatal-signal handler before calling the program's.
static void OnOneShotSignal(int signum, siginfo_t* info, void* context) {
  const Action action = user_actions[signum];
  const int saved_errno = errno;
  came_from_outside[signum] = IsFromOutside(signum, info);
  InstallHandler(signum);
  errno = saved_errno;
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(signum, info, context);
  } else {
    action.sa_handler(signum);
  }
}

static bool IsOwnHandler(sighandler_t handler) {
  const Action action = {.sa_handler = handler};
  return action.sa_sigaction == OnFatalSignal ||
         action.sa_sigaction == OnOneShotSignal;
}

// Replaces the signal's current action if it is SIG_DFL or has SA_RESETHAND.
static void InstallHandler(int signum) {
  Action current;
  if (NEXT(sigaction)(signum, NULL, &current) != 0 ||
      IsOwnHandler(current.sa_handler) || current.sa_handler == SIG_IGN) {
    return;
  }
  Action ours = current;
  if (current.sa_handler == SIG_DFL) {
    ours.sa_sigaction = OnFatalSignal;
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    sigfillset(&ours.sa_mask);
  } else if (((unsigned)current.sa_flags & SA_RESETHAND) != 0) {
    ours.sa_sigaction = OnOneShotSignal;
    ours.sa_flags |= SA_SIGINFO;
  } else {
    return;
  }
  user_actions[signum] = current;
  Action replaced;
  NEXT(sigaction)(signum, &ours, &replaced);
  // Another thread changed the action in the meantime, so restore its action.
  if (replaced.sa_handler != current.sa_handler) {
    NEXT(sigaction)(signum, &replaced, NULL);
  }
}

// Without an alternate signal stack, no handler can run after a stack overflow.
static void SetUpAltStackOnMainThread(void) {
  stack_t stack;
  if (syscall(SYS_gettid) != getpid() || sigaltstack(NULL, &stack) != 0 ||
      (stack.ss_flags & SS_DISABLE) == 0) {
    return;
  }
  char* memory = mmap(NULL, kGuardBytes + kStackBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) return;
  mprotect(memory, kGuardBytes, PROT_NONE);
  stack = (stack_t){.ss_sp = memory + kGuardBytes, .ss_size = kStackBytes};
  sigaltstack(&stack, NULL);
}

void CatchFatalSignals(void) {
  SetUpAltStackOnMainThread();
  for (int signum = 1; signum < NSIG; ++signum) {
    if (!KillsByDefault(signum)) continue;
    is_managed[signum] = true;
    InstallHandler(signum);
  }
}

static bool IsManaged(int signum) {
  return signum > 0 && signum < NSIG && is_managed[signum];
}

// Runs after signal() or a variant has set an action. Returns the previous
// handler as the program should see it.
static sighandler_t AfterSetHandler(int signum, sighandler_t old) {
  if (!IsManaged(signum)) return old;
  if (IsOwnHandler(old)) old = user_actions[signum].sa_handler;
  if (IsWatched()) InstallHandler(signum);
  return old;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-*-declaration*)
EXPORTED int sigaction(int signum, const Action* restrict action,
                       Action* restrict old) {
  const int result = NEXT(sigaction)(signum, action, old);
  if (result != 0 || !IsManaged(signum)) return result;
  if (old != NULL && IsOwnHandler(old->sa_handler)) *old = user_actions[signum];
  if (action != NULL && IsWatched()) InstallHandler(signum);
  return result;
}

#define WRAP_SIGNAL(function)                                        \
  EXPORTED sighandler_t function(int signum, sighandler_t handler);  \
  DECLARE_NEXT(function)                                             \
  sighandler_t function(int signum, sighandler_t handler) {          \
    return AfterSetHandler(signum, NEXT(function)(signum, handler)); \
  }

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
WRAP_SIGNAL(signal)
WRAP_SIGNAL(__sysv_signal)  // signal() compiles to this in strict ISO C.
WRAP_SIGNAL(sysv_signal)
WRAP_SIGNAL(bsd_signal)  // NOLINT(misc-use-internal-linkage)
WRAP_SIGNAL(sigset)
// NOLINTEND(bugprone-reserved-identifier,readability-*-declaration*)
