// The main loop of `gpuprof monitor`: samples the GPUs, the host and the user's
// processes that are recording, at an interval, or else follows the ranks of
// one job. Each sample is printed, served to Prometheus, and checked against
// the alert rules. tools/cli/monitor.cc calls Monitor::Open and then Run.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_MONITOR_H_
#define GPUPROF_LIB_TOOLS_MONITOR_MONITOR_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/monitor/alerts.h"
#include "tools/monitor/exporter.h"
#include "tools/monitor/machine.h"
#include "tools/monitor/series.h"

namespace gpuprof::monitor {

// The monitor's settings, from its command-line flags.
struct Request {
  enum Output { kNothing, kScreen, kLines, kJson };

  // The folder or output name of the job to follow. If empty, this host is
  // monitored.
  std::string job;
  int64_t hang_after_ns = 60'000'000'000;
  Output output = kLines;
  int64_t interval_ns = 1'000'000'000;
  std::optional<int64_t> duration_ns;
  std::optional<uint32_t> count;
  std::vector<uint32_t> devices;  // NVML indices. Empty for all GPUs.
  // The processes to follow: nullopt for all, and an empty list for none.
  std::optional<std::vector<uint32_t>> pids;
  std::string listen;  // The address to serve Prometheus on, or empty.
  SeriesOptions series;
  std::vector<AlertRule> alerts;
  std::string alert_command;
  // Extra NAME=VALUE entries for the environment of `alert_command`.
  std::vector<std::string> alert_variables;
  bool alert_snapshot = false;
};

class Monitor {
 public:
  // Call BlockExitSignals first, because this starts threads. Returns
  // InvalidArgument for a malformed `listen` address.
  static absl::StatusOr<Monitor> Open(const Request& request);

  // Runs until an exit signal arrives, the requested count or duration is
  // reached, standard output is closed, or the job has ended.
  void Run();

 private:
  explicit Monitor(Request request) : request_(std::move(request)) {}

  Request request_;
  std::optional<Machine> machine_;  // Nullopt when a job is followed.
  std::unique_ptr<Exporter> exporter_;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_MONITOR_H_
