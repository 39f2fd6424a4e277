// Classifies a signal by its origin: a faulting instruction, or a sender
// outside the process. Shared by the fatal-signal handlers of signals.c and of
// session/supervisor.cc.
#ifndef GPUPROF_LIB_RECORD_PRELOAD_SIGNAL_ORIGIN_H_
#define GPUPROF_LIB_RECORD_PRELOAD_SIGNAL_ORIGIN_H_

// NOLINTBEGIN(modernize-deprecated-headers): this is C.
#include <signal.h>
#include <stdbool.h>
// NOLINTEND(modernize-deprecated-headers)
#include <unistd.h>

// Whether the signal comes from a faulting instruction, and not from kill().
static inline bool IsFault(int signum, const siginfo_t* info) {
  return info->si_code > 0 && (signum == SIGSEGV || signum == SIGBUS ||
                               signum == SIGILL || signum == SIGFPE);
}

// Whether another process sent the signal, or the kernel did so on behalf of a
// terminal or a limit on CPU time.
static inline bool IsFromOutside(int signum, const siginfo_t* info) {
  if (info->si_code == SI_USER || info->si_code == SI_QUEUE ||
      info->si_code == SI_TKILL) {
    return info->si_pid != getpid();
  }
  return info->si_code == SI_KERNEL && (signum == SIGINT || signum == SIGQUIT ||
                                        signum == SIGHUP || signum == SIGXCPU);
}

#endif  // GPUPROF_LIB_RECORD_PRELOAD_SIGNAL_ORIGIN_H_
