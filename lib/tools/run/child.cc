#include "tools/run/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/run/signal_witness.h"

namespace gpuprof::run {
namespace {

constinit Ending ended;

// Does what the signal does by default.
void Suffer(int number) {
  signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  raise(number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

bool IsPending(int number) {
  sigset_t pending;
  return sigpending(&pending) == 0 && sigismember(&pending, number) == 1;
}

// So that a pipe breaks when the program closes its end.
void LetGoOfInputAndOutput() {
  const int nothing = open("/dev/null", O_RDWR);
  if (nothing < 0) return;
  dup2(nothing, STDIN_FILENO);
  dup2(nothing, STDOUT_FILENO);
  if (nothing > STDERR_FILENO) close(nothing);
}

absl::Status CannotRun(const std::string& program, int error) {
  return {error == ENOENT ? absl::StatusCode::kNotFound
                          : absl::StatusCode::kPermissionDenied,
          absl::StrCat("cannot run ", program, ": ",
                       std::generic_category().message(error))};
}

absl::StatusOr<pid_t> Spawn(const std::vector<std::string>& command,
                            const sigset_t& mask, sighandler_t on_child) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) {
    arguments.push_back(const_cast<char*>(word.c_str()));
  }
  arguments.push_back(nullptr);
  std::array<int, 2> failure = {};
  if (pipe2(failure.data(), O_CLOEXEC) != 0) {
    return CannotRun(command[0], errno);
  }
  const pid_t parent = getpid();
  const pid_t child = fork();
  int error = errno;
  if (child == 0) {
    // SIGKILL cannot be passed on.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) raise(SIGKILL);
    signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    execvp(arguments[0], arguments.data());
    error = errno;
    _exit(write(failure[1], &error, sizeof(error)) > 0 ? 127 : 126);
  }
  close(failure[1]);
  const bool failed = child < 0 || read(failure[0], &error, sizeof(error)) > 0;
  close(failure[0]);
  if (failed) return CannotRun(command[0], error);
  return child;
}

int Await(pid_t child, const sigset_t& signals) {
  LetGoOfInputAndOutput();
  const SignalWitness witness;
  // Job control waits for gpuprof, which stops once the program has.
  int asked_to_stop = 0;
  bool stopped = false;
  while (true) {
    for (int status = 0;
         waitpid(child, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0;) {
      if (WIFEXITED(status) || WIFSIGNALED(status)) return status;
      stopped = WIFSTOPPED(status);
    }
    if (stopped && asked_to_stop != 0 && !IsPending(SIGCONT)) {
      Suffer(std::exchange(asked_to_stop, 0));
    }
    siginfo_t sent = {};
    const int number = sigwaitinfo(&signals, &sent);
    if (number <= 0 || number == SIGCHLD) continue;
    if (number == SIGCONT) asked_to_stop = 0;
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) {
      asked_to_stop = number;
    }
    if (witness.AlsoGot(number) && getpgid(child) == getpgrp()) continue;
    // A server may tell its parent so that it is ready.
    kill(sent.si_code <= 0 && sent.si_pid == child ? getppid() : child, number);
  }
}

}  // namespace

absl::StatusOr<Ending> RunChild(const std::vector<std::string>& command) {
  sigset_t signals;
  sigfillset(&signals);
  sigset_t before;
  sigprocmask(SIG_BLOCK, &signals, &before);
  const absl::StatusOr<pid_t> child =
      Spawn(command, before, signal(SIGCHLD, SIG_DFL));
  if (!child.ok()) return child.status();
  ended = {*child, Await(*child, signals)};

  sigset_t impatient;
  sigemptyset(&impatient);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    sigaddset(&impatient, number);
    // Ignoring it drops one that was meant for the program.
    if (signal(number, SIG_IGN) != SIG_IGN) {
      signal(number, [](int /*number*/) { EndLike(ended); });
    }
  }
  sigprocmask(SIG_UNBLOCK, &impatient, nullptr);
  return ended;
}

void EndLike(const Ending& ending) {
  if (!WIFSIGNALED(ending.wait_status)) _exit(WEXITSTATUS(ending.wait_status));
  const int number = WTERMSIG(ending.wait_status);
  prctl(PR_SET_DUMPABLE, 0);  // Or its core file would replace the program's.
  Suffer(number);
  _exit(128 + number);
}

}  // namespace gpuprof::run
