// Carries out what `gpuprof monitor` does when an alert fires: logs it, runs
// --alert-command and takes the snapshots of --alert-snapshot.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_ACTIONS_H_
#define GPUPROF_LIB_TOOLS_MONITOR_ACTIONS_H_

#include <sys/types.h>

#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tools/monitor/alerts.h"
#include "tools/monitor/recordings.h"

namespace gpuprof::monitor {

// Asks each process with a control socket (GPUPROF_CONTROL=on) to save a
// snapshot: a file with its in-memory ring buffer, or with its trace so far.
void SaveSnapshots(const std::vector<Recording>& recordings,
                   std::vector<std::string>& log);

// Monitor::Run calls Handle after each sample, with the result of
// AlertTracker::Check.
class AlertActions {
 public:
  // Has the programs save snapshots, and adds the results to a log.
  using SaveSnapshotsFunction =
      absl::FunctionRef<void(std::vector<std::string>&)>;

  // `command` is a shell command, or empty for none. It gets `variables`, each
  // as NAME=VALUE, in addition to the monitor's environment. With `snapshot`
  // (--alert-snapshot), an alert also makes the user's recording processes save
  // their traces so far.
  AlertActions(std::string command, std::vector<std::string> variables,
               bool snapshot)
      : command_(std::move(command)),
        variables_(std::move(variables)),
        snapshot_(snapshot) {}

  // Acts on the alerts that have just fired or ended, and returns lines for the
  // log. Does not wait for the command; a later call logs its failure.
  std::vector<std::string> Handle(const std::vector<Alert>& alerts,
                                  SaveSnapshotsFunction save_snapshots);

 private:
  void SpawnCommand(const Alert& alert, std::vector<std::string>& log);
  void ReapCommands(std::vector<std::string>& log);

  std::string command_;
  std::vector<std::string> variables_;
  bool snapshot_;
  std::vector<pid_t> running_;  // Commands that have not been reaped yet.
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_ACTIONS_H_
