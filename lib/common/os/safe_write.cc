// Writes to a file descriptor without letting SIGPIPE or SIGXFSZ reach the
// profiled program. Both signals are blocked during the write, and a signal
// that the write raised is consumed before they are unblocked.
#include "common/os/safe_write.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace gpuprof::common {

int WriteWithoutSignals(int fd, absl::string_view bytes) {
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGPIPE);
  sigaddset(&blocked, SIGXFSZ);
  sigset_t mask_before;
  pthread_sigmask(SIG_BLOCK, &blocked, &mask_before);
  sigset_t pending_before;
  sigpending(&pending_before);

  int error = 0;
  while (!bytes.empty() && error == 0) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written > 0) {
      bytes.remove_prefix(written);
    } else if (written == 0 || errno != EINTR) {
      error = written == 0 ? EIO : errno;
    }
  }

  // Consume the signal that the failed write raised before unblocking it,
  // unless the program already had that signal pending.
  const int raised = error == EPIPE ? SIGPIPE : SIGXFSZ;
  if ((error == EPIPE || error == EFBIG) &&
      sigismember(&pending_before, raised) == 0) {
    sigemptyset(&blocked);
    sigaddset(&blocked, raised);
    const timespec no_wait = {};
    sigtimedwait(&blocked, nullptr, &no_wait);
  }
  pthread_sigmask(SIG_SETMASK, &mask_before, nullptr);
  return error;
}

}  // namespace gpuprof::common
