// What is done when an alert begins.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_ACTIONS_H_
#define GPUPROF_LIB_TOOLS_MONITOR_ACTIONS_H_

#include <sys/types.h>

#include <string>
#include <utility>
#include <vector>

#include "tools/monitor/alerts.h"
#include "tools/monitor/recordings.h"

namespace gpuprof::monitor {

class Actions {
 public:
  // The command gets `variables`, each as NAME=VALUE, beside the monitor's own.
  Actions(std::string command, std::vector<std::string> variables,
          bool snapshot)
      : command_(std::move(command)),
        variables_(std::move(variables)),
        snapshot_(snapshot) {}

  // Returns lines for the log. It does not wait for the command.
  std::vector<std::string> Take(const std::vector<Alert>& alerts,
                                const std::vector<Recording>& recordings);

 private:
  void Run(const Alert& alert, std::vector<std::string>& log);
  void Reap(std::vector<std::string>& log);

  std::string command_;
  std::vector<std::string> variables_;
  bool snapshot_;
  std::vector<pid_t> running_;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_ACTIONS_H_
