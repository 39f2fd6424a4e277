// Raises the alerts of `gpuprof monitor JOB` on the ranks: "died", "hang" and
// "straggler". Each names the ranks that are to blame and, if known, the scope.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_JOB_ALERTS_H_
#define GPUPROF_LIB_TOOLS_MONITOR_JOB_ALERTS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "tools/monitor/alerts.h"
#include "tools/monitor/job.h"

namespace gpuprof::monitor {

class JobAlerts {
 public:
  // The job hangs if no rank has made progress for `hang_after_ns`.
  explicit JobAlerts(int64_t hang_after_ns) : hang_after_ns_(hang_after_ns) {}

  // Call after each Job::Refresh. Returns the alerts that have just fired or
  // ended.
  std::vector<Alert> Check(const Job& job);
  // The alerts that have fired and not ended.
  [[nodiscard]] std::vector<Alert> Firing() const;

 private:
  void CheckDeaths(const Job& job, std::vector<Alert>& changes);
  void CheckHang(const Job& job, std::vector<Alert>& changes);
  void CheckStragglers(const Job& job, std::vector<Alert>& changes);

  int64_t hang_after_ns_;
  std::optional<Alert> death_;
  std::optional<Alert> hang_;
  struct Straggler {
    Alert alert;
    Pace* pace;
  };
  std::map<const Rank*, Straggler> stragglers_;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_JOB_ALERTS_H_
