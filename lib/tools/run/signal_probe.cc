// Tells `gpuprof run` whether a signal went to its whole process group, in
// which case the program already has it and it must not be forwarded. The probe
// is an idle child process in the same group, with all signals blocked. gpuprof
// asks the probe over a socket whether the same signal is pending there.
#include "tools/run/signal_probe.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iterator>

#include "absl/strings/string_view.h"

namespace gpuprof::run {
namespace {

// Removes "gpuprof" from the process name and the command line. Otherwise
// `pkill gpuprof` would hit the probe too, and look like a signal to the group,
// which is not forwarded to the program.
void RenameProcess() {
  constexpr absl::string_view kName = "signal-probe";
  prctl(PR_SET_NAME, "signal-probe");
  std::ifstream cmdline("/proc/self/cmdline");
  const size_t size =
      std::distance(std::istreambuf_iterator<char>(cmdline), {});
  if (size <= kName.size()) return;
  std::memset(program_invocation_name, 0, size);
  kName.copy(program_invocation_name, kName.size());
}

// The probe's main loop: reads a signal number from `socket`, and replies
// whether that signal is pending here.
[[noreturn]] void RunProbe(int socket) {
  RenameProcess();
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (stream != socket) close(stream);
  }
  for (int signo = 0; read(socket, &signo, sizeof(signo)) > 0;) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signo);
    // Wait briefly, since the sender may not have reached this process yet.
    const timespec timeout = {0, 20'000'000};
    const bool received = sigtimedwait(&only, nullptr, &timeout) == signo;
    send(socket, &received, sizeof(received), MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

SignalProbe::SignalProbe() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return;
  pid_ = fork();
  close(ends[pid_ == 0 ? 0 : 1]);
  if (pid_ == 0) RunProbe(ends[1]);
  socket_ = ends[0];
}

SignalProbe::~SignalProbe() {
  if (socket_ >= 0) close(socket_);
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool SignalProbe::AlsoReceived(int signo) const {
  bool received = false;
  return send(socket_, &signo, sizeof(signo), MSG_NOSIGNAL) > 0 &&
         read(socket_, &received, sizeof(received)) > 0 && received;
}

}  // namespace gpuprof::run
