#include "tools/run/signal_witness.h"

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

// Or `pkill gpuprof` would pass for a signal to the group.
void Rename() {
  constexpr absl::string_view kName = "signal-witness";
  prctl(PR_SET_NAME, "signal-witness");
  std::ifstream line("/proc/self/cmdline");
  const size_t size = std::distance(std::istreambuf_iterator<char>(line), {});
  if (size <= kName.size()) return;
  std::memset(program_invocation_name, 0, size);
  kName.copy(program_invocation_name, kName.size());
}

[[noreturn]] void Witness(int socket) {
  Rename();
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (stream != socket) close(stream);
  }
  for (int number = 0; read(socket, &number, sizeof(number)) > 0;) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    // The sender may not have come this far in the group yet.
    const timespec patience = {0, 20'000'000};
    const bool got = sigtimedwait(&only, nullptr, &patience) == number;
    send(socket, &got, sizeof(got), MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

SignalWitness::SignalWitness() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return;
  pid_ = fork();
  close(ends[pid_ == 0 ? 0 : 1]);
  if (pid_ == 0) Witness(ends[1]);
  socket_ = ends[0];
}

SignalWitness::~SignalWitness() {
  if (socket_ >= 0) close(socket_);
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool SignalWitness::AlsoGot(int number) const {
  bool got = false;
  return send(socket_, &number, sizeof(number), MSG_NOSIGNAL) > 0 &&
         read(socket_, &got, sizeof(got)) > 0 && got;
}

}  // namespace gpuprof::run
