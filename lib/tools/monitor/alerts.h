// Parses the --alert rules of `gpuprof monitor`, such as "temperature>85 for
// 30s", and tracks when each fires and ends.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_ALERTS_H_
#define GPUPROF_LIB_TOOLS_MONITOR_ALERTS_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/monitor/machine.h"

namespace gpuprof::monitor {

// A parsed rule. The syntax is "METRIC OP LIMIT [for TIME]", where OP is <, <=,
// > or >=.
struct AlertRule {
  static absl::StatusOr<AlertRule> Parse(absl::string_view text);

  // Whether `value` meets the rule's condition, leaving the duration aside.
  [[nodiscard]] bool IsViolatedBy(double value) const;

  std::string text;  // As the user wrote it.
  format::Metric metric = format::Metric::kUnknown;
  bool above = true;
  bool or_equal = false;
  double limit = 0;             // In the metric's own unit.
  int64_t min_duration_ns = 0;  // How long the condition must hold.
};

// An alert that has just fired or ended: a rule on one device, or an alert on
// the ranks of a job (job_alerts.h).
struct Alert {
  [[nodiscard]] std::string LogLine() const;

  std::string name;  // The rule as the user wrote it, or a word such as "hang".
  std::string message;
  bool is_firing = true;  // False if the alert has ended.
  // For a rule: the device, and the value of the metric.
  std::optional<format::PhysicalGpu> device;
  double value = 0;
  // In a job, where the problem is, as far as that is known.
  std::string host;
  std::optional<uint32_t> rank;
  std::string scope;
};

// Monitor::Run calls Check after each sample. A device is a GPU or the host.
class AlertTracker {
 public:
  explicit AlertTracker(std::vector<AlertRule> rules)
      : rules_(std::move(rules)) {}

  // Evaluates each rule on each device's latest sample. Returns the alerts that
  // fired or ended with that sample. An alert does not fire again until it has
  // ended.
  std::vector<Alert> Check(const std::vector<Device>& devices);

 private:
  struct State {
    std::optional<int64_t> since_ns;  // Since when the condition has held.
    bool firing = false;
  };

  std::vector<AlertRule> rules_;
  // The key is the rule's index and the device's title.
  std::map<std::pair<size_t, std::string>, State> states_;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_ALERTS_H_
