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

constexpr size_t kMaxRunning = 32;
constexpr int64_t kSnapshotNs = 10'000'000'000;

// The facts go into variables, where no shell takes them for code.
std::vector<std::string> VariablesOf(const Alert& alert) {
  const bool of_gpu = alert.board.index != format::kHostIndex;
  std::vector<std::string> variables = {
      "ALERT_RULE=" + alert.rule.text,
      absl::StrCat("ALERT_VALUE=", alert.value),
      "ALERT_GPU=" + (of_gpu ? absl::StrCat(alert.board.index) : ""),
      "ALERT_UUID=" + alert.board.uuid};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!absl::StartsWith(*entry, "ALERT_")) variables.emplace_back(*entry);
  }
  return variables;
}

void SaveSnapshots(const std::vector<Recording>& recordings,
                   std::vector<std::string>& log) {
  const size_t before = log.size();
  for (const Recording& recording : recordings) {
    if (!recording.listens) continue;
    const absl::StatusOr<proto::Reply> reply = ctl::AskForSnapshot(
        {static_cast<pid_t>(recording.total.process.pid), kSnapshotNs}, "");
    log.push_back(
        reply.ok() ? "saved " + reply->path()
                   : absl::StrCat("no snapshot: ", reply.status().message()));
  }
  if (log.size() == before) {
    log.emplace_back(
        "no snapshot: none of your programs records with GPUPROF_CONTROL=on");
  }
}

}  // namespace

void Actions::Run(const Alert& alert, std::vector<std::string>& log) {
  if (running_.size() >= kMaxRunning) {
    log.emplace_back("the command is not run: 32 earlier ones have not ended");
    return;
  }
  std::vector<std::string> variables = VariablesOf(alert);
  variables.insert(variables.end(), variables_.begin(), variables_.end());
  std::vector<char*> pointers;
  pointers.reserve(variables.size() + 1);
  for (std::string& variable : variables) pointers.push_back(variable.data());
  pointers.push_back(nullptr);
  std::string shell = "/bin/sh";
  std::string flag = "-c";
  char* words[] = {shell.data(), flag.data(), command_.data(), nullptr};

  // The monitor blocks the signals that end it, and its output is for samples.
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
  const int error = posix_spawn(&pid, shell.c_str(), &files, &attributes, words,
                                pointers.data());
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (error == 0) return running_.push_back(pid);
  log.push_back("cannot run the command: " +
                std::generic_category().message(error));
}

void Actions::Reap(std::vector<std::string>& log) {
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

std::vector<std::string> Actions::Take(
    const std::vector<Alert>& alerts,
    const std::vector<Recording>& recordings) {
  std::vector<std::string> log;
  Reap(log);
  bool any_began = false;
  for (const Alert& alert : alerts) {
    log.push_back(alert.Sentence());
    any_began |= alert.began;
    if (alert.began && !command_.empty()) Run(alert, log);
  }
  if (any_began && snapshot_) SaveSnapshots(recordings, log);
  return log;
}

}  // namespace gpuprof::monitor
