// Saves the trace before a signal kills the process.
//
// The handler stands only where the program has the default action, and the
// program goes on seeing that: Python, for one, installs its own only then.
// It calls no handler of the program, so it cannot be entered again through
// one.
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "record/preload/preload.h"

enum { kWaitMs = 1500, kStackBytes = 1 << 20, kGuardBytes = 1 << 16 };

typedef struct sigaction Action;

DECLARE_NEXT(sigaction)

static _Atomic bool caught[NSIG];
// What the program asked for, where one of our handlers stands in its place.
static Action asked[NSIG];
static _Atomic pid_t dying;

static bool KillsByDefault(int number) {
  switch (number) {
    case SIGKILL:  // It cannot be caught.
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

static bool IsFault(int number, const siginfo_t* info) {
  return info->si_code > 0 && (number == SIGSEGV || number == SIGBUS ||
                               number == SIGILL || number == SIGFPE);
}

static void AwaitDeath(void) {
  for (int waited_ms = 0; waited_ms < 2 * kWaitMs; waited_ms += 10) {
    const struct timespec pause = {0, 10000000};
    syscall(SYS_nanosleep, &pause, NULL);
  }
}

void YieldToFatalSignal(void) {
  if (dying != 0 && dying == getpid()) AwaitDeath();
}

static void OnFatalSignal(int number, siginfo_t* info, void* context) {
  (void)context;
  if (IsWatched()) {
    if (atomic_exchange(&dying, getpid()) == getpid()) AwaitDeath();
    Save(kWaitMs);
  }
  const Action by_default = {.sa_handler = SIG_DFL};
  NEXT(sigaction)(number, &by_default, NULL);
  // With its details, for the core file.
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number,
              info) != 0) {
    raise(number);
  }
  // A fault then strikes on return, where it first did.
  if (IsFault(number, info)) return;
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_UNBLOCK, &only, NULL);
}

static void Catch(int number);

// For a handler with SA_RESETHAND, where the kernel brings the default back.
static void OnSignalOnce(int number, siginfo_t* info, void* context) {
  const Action action = asked[number];
  const int error = errno;
  Catch(number);
  errno = error;
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(number, info, context);
  } else {
    action.sa_handler(number);
  }
}

static bool IsOurs(sighandler_t handler) {
  const Action action = {.sa_handler = handler};
  return action.sa_sigaction == OnFatalSignal ||
         action.sa_sigaction == OnSignalOnce;
}

static void Catch(int number) {
  Action theirs;
  if (NEXT(sigaction)(number, NULL, &theirs) != 0 ||
      IsOurs(theirs.sa_handler) || theirs.sa_handler == SIG_IGN) {
    return;
  }
  Action ours = theirs;
  if (theirs.sa_handler == SIG_DFL) {
    ours.sa_sigaction = OnFatalSignal;
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    sigfillset(&ours.sa_mask);
  } else if (((unsigned)theirs.sa_flags & SA_RESETHAND) != 0) {
    ours.sa_sigaction = OnSignalOnce;
    ours.sa_flags |= SA_SIGINFO;
  } else {
    return;
  }
  asked[number] = theirs;
  Action replaced;
  NEXT(sigaction)(number, &ours, &replaced);
  // Another thread came in between.
  if (replaced.sa_handler != theirs.sa_handler) {
    NEXT(sigaction)(number, &replaced, NULL);
  }
}

// Or a stack overflow could not be caught.
static void GiveMainThreadASignalStack(void) {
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
  GiveMainThreadASignalStack();
  for (int number = 1; number < NSIG; ++number) {
    if (!KillsByDefault(number)) continue;
    caught[number] = true;
    Catch(number);
  }
}

static bool IsCaught(int number) {
  return number > 0 && number < NSIG && caught[number];
}

static sighandler_t AfterSignal(int number, sighandler_t before) {
  if (!IsCaught(number)) return before;
  if (IsOurs(before)) before = asked[number].sa_handler;
  if (IsWatched()) Catch(number);
  return before;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-*-declaration*)
EXPORTED int sigaction(int number, const Action* restrict action,
                       Action* restrict before) {
  const int result = NEXT(sigaction)(number, action, before);
  if (result != 0 || !IsCaught(number)) return result;
  if (before != NULL && IsOurs(before->sa_handler)) *before = asked[number];
  if (action != NULL && IsWatched()) Catch(number);
  return result;
}

#define WRAP_SIGNAL(function)                                       \
  EXPORTED sighandler_t function(int number, sighandler_t handler); \
  DECLARE_NEXT(function)                                            \
  sighandler_t function(int number, sighandler_t handler) {         \
    return AfterSignal(number, NEXT(function)(number, handler));    \
  }

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
WRAP_SIGNAL(signal)
WRAP_SIGNAL(__sysv_signal)  // What signal() is in strict C.
WRAP_SIGNAL(sysv_signal)
WRAP_SIGNAL(bsd_signal)  // NOLINT(misc-use-internal-linkage)
WRAP_SIGNAL(sigset)
// NOLINTEND(bugprone-reserved-identifier,readability-*-declaration*)
