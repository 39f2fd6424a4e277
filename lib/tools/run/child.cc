// Starts the profiled program as a child of `gpuprof run`, forwards signals to
// it, and afterwards exits the way the child did. A shell or launcher thus sees
// the same job control and exit status as without gpuprof.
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
#include "tools/run/signal_probe.h"

namespace gpuprof::run {
namespace {

// Global, because a signal handler reads it.
constinit ChildExit last_exit;

// Takes the default action of a blocked signal: terminates or stops this
// process. After a stop, returns with the signal blocked again.
void RaiseWithDefaultAction(int signo) {
  signal(signo, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signo);
  raise(signo);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

bool IsPending(int signo) {
  sigset_t pending;
  return sigpending(&pending) == 0 && sigismember(&pending, signo) == 1;
}

// Drops this process's references to standard input and output, so that the
// other end of a pipe sees EOF or EPIPE when the program closes its own.
void ReleaseStdinAndStdout() {
  const int dev_null = open("/dev/null", O_RDWR);
  if (dev_null < 0) return;
  dup2(dev_null, STDIN_FILENO);
  dup2(dev_null, STDOUT_FILENO);
  if (dev_null > STDERR_FILENO) close(dev_null);
}

absl::Status CannotRun(const std::string& program, int error) {
  return {error == ENOENT ? absl::StatusCode::kNotFound
                          : absl::StatusCode::kPermissionDenied,
          absl::StrCat("cannot run ", program, ": ",
                       std::generic_category().message(error))};
}

// Forks and executes `command` with the given signal mask and SIGCHLD
// disposition. If exec fails, the child sends errno through a close-on-exec
// pipe.
absl::StatusOr<pid_t> Spawn(const std::vector<std::string>& command,
                            const sigset_t& mask,
                            sighandler_t sigchld_handler) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) {
    arguments.push_back(const_cast<char*>(word.c_str()));
  }
  arguments.push_back(nullptr);
  std::array<int, 2> error_pipe = {};
  if (pipe2(error_pipe.data(), O_CLOEXEC) != 0) {
    return CannotRun(command[0], errno);
  }
  const pid_t parent = getpid();
  const pid_t child = fork();
  int error = errno;
  if (child == 0) {
    // SIGKILL cannot be forwarded, so have the kernel kill the child when
    // gpuprof dies. The getppid check covers the case that gpuprof died before
    // the prctl.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) raise(SIGKILL);
    signal(SIGCHLD, sigchld_handler);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    execvp(arguments[0], arguments.data());
    error = errno;
    _exit(write(error_pipe[1], &error, sizeof(error)) > 0 ? 127 : 126);
  }
  close(error_pipe[1]);
  const bool failed =
      child < 0 || read(error_pipe[0], &error, sizeof(error)) > 0;
  close(error_pipe[0]);
  if (failed) return CannotRun(command[0], error);
  return child;
}

// Returns the child's wait status. All of `signals` must be blocked.
int ForwardSignalsUntilExit(pid_t child, const sigset_t& signals) {
  ReleaseStdinAndStdout();
  const SignalProbe probe;
  // The shell's job control watches gpuprof, not the child. So after a stop
  // signal, gpuprof stops itself once the child has stopped. `stop_signal` is
  // the stop signal that gpuprof has received and not yet obeyed, or 0.
  // `stopped` is the state of the child.
  int stop_signal = 0;
  bool stopped = false;
  while (true) {
    for (int status = 0;
         waitpid(child, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0;) {
      if (WIFEXITED(status) || WIFSIGNALED(status)) return status;
      stopped = WIFSTOPPED(status);
    }
    if (stopped && stop_signal != 0 && !IsPending(SIGCONT)) {
      RaiseWithDefaultAction(std::exchange(stop_signal, 0));
    }
    siginfo_t info = {};
    const int signo = sigwaitinfo(&signals, &info);
    if (signo <= 0 || signo == SIGCHLD) continue;
    if (signo == SIGCONT) stop_signal = 0;
    if (signo == SIGTSTP || signo == SIGTTIN || signo == SIGTTOU) {
      stop_signal = signo;
    }
    // A signal to the whole process group has already reached the child.
    if (probe.AlsoReceived(signo) && getpgid(child) == getpgrp()) continue;
    // A signal from the child goes up to gpuprof's parent: some servers signal
    // their parent to say that they are ready.
    kill(info.si_code <= 0 && info.si_pid == child ? getppid() : child, signo);
  }
}

}  // namespace

absl::StatusOr<ChildExit> RunChild(const std::vector<std::string>& command) {
  sigset_t signals;
  // Block every signal, so that ForwardSignalsUntilExit can take them with
  // sigwaitinfo. SIGCHLD must not be ignored, or waitpid would get no status.
  // The child gets the original mask and disposition back.
  sigfillset(&signals);
  sigset_t old_mask;
  sigprocmask(SIG_BLOCK, &signals, &old_mask);
  const absl::StatusOr<pid_t> child =
      Spawn(command, old_mask, signal(SIGCHLD, SIG_DFL));
  if (!child.ok()) return child.status();
  last_exit = {*child, ForwardSignalsUntilExit(*child, signals)};

  // Let the user interrupt the summary that `gpuprof run` prints next, without
  // changing the exit status.
  sigset_t abort_signals;
  sigemptyset(&abort_signals);
  for (const int signo : {SIGINT, SIGTERM, SIGHUP}) {
    sigaddset(&abort_signals, signo);
    // SIG_IGN discards a pending signal, which was meant for the program.
    if (signal(signo, SIG_IGN) != SIG_IGN) {
      signal(signo, [](int /*signo*/) { ExitLike(last_exit); });
    }
  }
  sigprocmask(SIG_UNBLOCK, &abort_signals, nullptr);
  return last_exit;
}

void ExitLike(const ChildExit& child_exit) {
  if (!WIFSIGNALED(child_exit.wait_status)) {
    _exit(WEXITSTATUS(child_exit.wait_status));
  }
  const int signo = WTERMSIG(child_exit.wait_status);
  // Dump no core, which would overwrite the program's core file.
  prctl(PR_SET_DUMPABLE, 0);
  RaiseWithDefaultAction(signo);
  _exit(128 + signo);
}

}  // namespace gpuprof::run
