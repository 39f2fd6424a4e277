// The two things that `gpuprof monitor` can watch: this host, with its GPUs and
// the user's running programs, or the ranks of one job on any number of hosts.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_SUBJECT_H_
#define GPUPROF_LIB_TOOLS_MONITOR_SUBJECT_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tools/monitor/monitor.h"

namespace gpuprof::monitor {

// Takes a warning for the user.
using Log = std::function<void(const std::string&)>;

class Subject {
 public:
  virtual ~Subject() = default;

  // The longest time that may pass between two calls of Poll.
  [[nodiscard]] virtual int64_t poll_interval_ns() const = 0;
  // Reads the traces between two samples. Returns the alerts that fired or
  // ended.
  virtual std::vector<Alert> Poll(const Log& log) = 0;
  // Takes a sample, which is valid until the next call. `alerts` gets the
  // alerts that fired or ended.
  virtual Frame Sample(const Log& log, std::vector<Alert>& alerts) = 0;
  virtual void SaveSnapshots(std::vector<std::string>& log) = 0;
  [[nodiscard]] virtual bool HasEnded() const { return false; }
};

// The arguments must outlive the result.
std::unique_ptr<Subject> WatchHost(const Request& request, Machine& machine);
std::unique_ptr<Subject> WatchJob(const Request& request);

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_SUBJECT_H_
