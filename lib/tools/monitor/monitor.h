// What `gpuprof monitor` does.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_MONITOR_H_
#define GPUPROF_LIB_TOOLS_MONITOR_MONITOR_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/monitor/alerts.h"
#include "tools/monitor/exporter.h"
#include "tools/monitor/machine.h"
#include "tools/monitor/series.h"

namespace gpuprof::monitor {

struct Request {
  enum Output { kNothing, kScreen, kLines, kJson };

  Output output = kLines;
  int64_t interval_ns = 1'000'000'000;
  std::optional<int64_t> duration_ns;
  std::optional<uint32_t> count;
  std::vector<uint32_t> devices;              // Empty for all.
  std::optional<std::vector<uint32_t>> pids;  // Nothing for all.
  std::string listen;
  SeriesOptions series;
  std::vector<AlertRule> alerts;
  std::string alert_command;
  std::vector<std::string> alert_variables;
  bool alert_snapshot = false;
};

class Monitor {
 public:
  // Call BlockEndingSignals first. Fails with InvalidArgument for a malformed
  // address.
  static absl::StatusOr<Monitor> Open(const Request& request);

  // Until a signal, the request's end, or that of its output's reader.
  void Run();

 private:
  explicit Monitor(const Request& request)
      : request_(request), machine_(request.devices) {}

  Request request_;
  Machine machine_;
  std::unique_ptr<Exporter> exporter_;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_MONITOR_H_
