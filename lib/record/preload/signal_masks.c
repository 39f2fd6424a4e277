// Interposes on sigprocmask and pthread_sigmask to remove the CPU sampling
// signal from masks that block all signals. Part of libgpuprof_preload.so.
// While blocked, the sampling signal would stay pending and be delivered to the
// program's sigwait or ppoll. libgpuprof.so names the signal through
// gpuprof_preload_keep_unblocked() of hooks.h.
#include <signal.h>
#include <stddef.h>

#include "record/preload/hooks.h"
#include "record/preload/preload.h"

DECLARE_NEXT(sigprocmask)
DECLARE_NEXT(pthread_sigmask)

// Zero for none.
static _Atomic int sampling_signal;

// NOLINTNEXTLINE(readability-identifier-naming)
void gpuprof_preload_keep_unblocked(int signal) { sampling_signal = signal; }

// Returns `set`, or `copy` filled with `set` minus the sampling signal. A set
// that has both SIGWINCH and SIGXFSZ is assumed to come from sigfillset. Other
// sets are left alone: a program that lists signals individually has a use for
// them.
static const sigset_t* FilterMask(int how, const sigset_t* set,
                                  sigset_t* copy) {
  const int signum = sampling_signal;
  if (signum == 0 || set == NULL || how == SIG_UNBLOCK ||
      sigismember(set, SIGWINCH) != 1 || sigismember(set, SIGXFSZ) != 1) {
    return set;
  }
  *copy = *set;
  sigdelset(copy, signum);
  return copy;
}

// NOLINTBEGIN(readability-*-declaration*)
EXPORTED int sigprocmask(int how, const sigset_t* restrict set,
                         sigset_t* restrict old_set) {
  sigset_t copy;
  return NEXT(sigprocmask)(how, FilterMask(how, set, &copy), old_set);
}

EXPORTED int pthread_sigmask(int how, const sigset_t* restrict set,
                             sigset_t* restrict old_set) {
  sigset_t copy;
  return NEXT(pthread_sigmask)(how, FilterMask(how, set, &copy), old_set);
}
// NOLINTEND(readability-*-declaration*)
