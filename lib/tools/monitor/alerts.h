// Rules such as "temperature>85 for 30s", and when they hold.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_ALERTS_H_
#define GPUPROF_LIB_TOOLS_MONITOR_ALERTS_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/monitor/machine.h"

namespace gpuprof::monitor {

struct AlertRule {
  static absl::StatusOr<AlertRule> Parse(absl::string_view text);

  [[nodiscard]] bool HoldsFor(double value) const;

  std::string text;
  format::Metric metric = format::Metric::kUnknown;
  bool above = true;
  bool or_equal = false;
  double limit = 0;
  int64_t for_ns = 0;
};

struct Alert {
  [[nodiscard]] std::string Sentence() const;

  AlertRule rule;
  std::string where;
  format::PhysicalGpu board;
  double value = 0;
  bool began = true;  // Or else it has ended.
};

class Alerts {
 public:
  explicit Alerts(std::vector<AlertRule> rules) : rules_(std::move(rules)) {}

  // Returns those that have begun or ended. Each begins once, until it ends.
  std::vector<Alert> Check(const std::vector<Watched>& all);

 private:
  struct State {
    std::optional<int64_t> since_ns;
    bool firing = false;
  };

  std::vector<AlertRule> rules_;
  std::map<std::pair<size_t, uint32_t>, State> states_;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_ALERTS_H_
