// Acts on the alerts of `gpuprof monitor`: produces their log lines, spawns the
// shell command of --alert-command without waiting for it, and asks the
// recording processes to save their traces for --alert-snapshot.
#include "tools/monitor/actions.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tools/ctl/client.h"

namespace gpuprof::monitor {
namespace {

constexpr size_t kMaxCommands = 32;
constexpr int64_t kSnapshotTimeoutNs = 10'000'000'000;

// The monitor's environment plus the ALERT_* variables. The details are passed
// in variables, not in the command line, so the shell cannot execute them.
std::vector<std::string> CommandEnvironment(const Alert& alert) {
  const bool is_gpu = alert.device && alert.device->index != format::kHostIndex;
  std::vector<std::string> variables = {
      "ALERT_RULE=" + alert.name,
      "ALERT_MESSAGE=" + alert.message,
      "ALERT_VALUE=" + (alert.device ? absl::StrCat(alert.value) : ""),
      "ALERT_GPU=" + (is_gpu ? absl::StrCat(alert.device->index) : ""),
      "ALERT_UUID=" + (is_gpu ? alert.device->uuid : ""),
      "ALERT_HOST=" + alert.host,
      "ALERT_RANK=" + (alert.rank ? absl::StrCat(*alert.rank) : ""),
      "ALERT_SCOPE=" + alert.scope};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!absl::StartsWith(*entry, "ALERT_")) variables.emplace_back(*entry);
  }
  return variables;
}

}  // namespace

void SaveSnapshots(const std::vector<Recording>& recordings,
                   std::vector<std::string>& log) {
  const size_t old_size = log.size();
  for (const Recording& recording : recordings) {
    if (!recording.has_control) continue;
    const absl::StatusOr<proto::Reply> reply = ctl::RequestSnapshot(
        {static_cast<pid_t>(recording.total.process.pid), kSnapshotTimeoutNs},
        "");
    log.push_back(
        reply.ok() ? "saved " + reply->path()
                   : absl::StrCat("no snapshot: ", reply.status().message()));
  }
  if (log.size() == old_size) {
    log.emplace_back(
        "no snapshot: none of your programs records with GPUPROF_CONTROL=on");
  }
}

void AlertActions::SpawnCommand(const Alert& alert,
                                std::vector<std::string>& log) {
  if (running_.size() >= kMaxCommands) {
    log.emplace_back(
        "alert command skipped: 32 earlier ones are still running");
    return;
  }
  std::vector<std::string> variables = CommandEnvironment(alert);
  variables.insert(variables.end(), variables_.begin(), variables_.end());
  std::vector<char*> envp;
  envp.reserve(variables.size() + 1);
  for (std::string& variable : variables) envp.push_back(variable.data());
  envp.push_back(nullptr);
  std::string shell = "/bin/sh";
  std::string flag = "-c";
  char* argv[] = {shell.data(), flag.data(), command_.data(), nullptr};

  // Unblock the signals that the monitor blocks. Send the command's standard
  // output to standard error, since the monitor's standard output carries the
  // samples.
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY,
                                   0);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, shell.c_str(), &files, &attributes, argv, envp.data());
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (error == 0) return running_.push_back(pid);
  log.push_back("cannot run the alert command: " +
                std::generic_category().message(error));
}

void AlertActions::ReapCommands(std::vector<std::string>& log) {
  std::erase_if(running_, [&](pid_t pid) {
    int status = 0;
    if (waitpid(pid, &status, WNOHANG) == 0) return false;
    if (status != 0) {
      log.push_back(WIFEXITED(status)
                        ? absl::StrCat("the alert's command ended with status ",
                                       WEXITSTATUS(status))
                        : absl::StrCat("the alert's command got signal ",
                                       WTERMSIG(status)));
    }
    return true;
  });
}

std::vector<std::string> AlertActions::Handle(
    const std::vector<Alert>& alerts, SaveSnapshotsFunction save_snapshots) {
  std::vector<std::string> log;
  ReapCommands(log);
  bool any_fired = false;
  for (const Alert& alert : alerts) {
    log.push_back(alert.LogLine());
    any_fired |= alert.is_firing;
    if (alert.is_firing && !command_.empty()) SpawnCommand(alert, log);
  }
  if (any_fired && snapshot_) save_snapshots(log);
  return log;
}

}  // namespace gpuprof::monitor
