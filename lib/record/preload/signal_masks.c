// Keeps the signal of sampling out of the masks that block everything.
#include <signal.h>
#include <stddef.h>

#include "record/preload/hooks.h"
#include "record/preload/preload.h"

DECLARE_NEXT(sigprocmask)
DECLARE_NEXT(pthread_sigmask)

static _Atomic int kept_open;

// NOLINTNEXTLINE(readability-identifier-naming)
void gpuprof_preload_keep_open(int signal) { kept_open = signal; }

// A program that picks its signals by name has a use for them.
static const sigset_t* Opened(int how, const sigset_t* set, sigset_t* copy) {
  const int number = kept_open;
  if (number == 0 || set == NULL || how == SIG_UNBLOCK ||
      sigismember(set, SIGWINCH) != 1 || sigismember(set, SIGXFSZ) != 1) {
    return set;
  }
  *copy = *set;
  sigdelset(copy, number);
  return copy;
}

// NOLINTBEGIN(readability-*-declaration*)
EXPORTED int sigprocmask(int how, const sigset_t* restrict set,
                         sigset_t* restrict before) {
  sigset_t copy;
  return NEXT(sigprocmask)(how, Opened(how, set, &copy), before);
}

EXPORTED int pthread_sigmask(int how, const sigset_t* restrict set,
                             sigset_t* restrict before) {
  sigset_t copy;
  return NEXT(pthread_sigmask)(how, Opened(how, set, &copy), before);
}
// NOLINTEND(readability-*-declaration*)
