// This user's processes that are recording.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_RECORDINGS_H_
#define GPUPROF_LIB_TOOLS_MONITOR_RECORDINGS_H_

#include <sys/types.h>

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "tools/monitor/trace_tail.h"

namespace gpuprof::monitor {

struct Recording {
  Activity total;
  Activity lately;
  bool in_ring = false;  // Then only its losses are known.
  bool listens = false;  // To gpuprof ctl.
};

class Recordings {
 public:
  // Nothing for all of them.
  explicit Recordings(std::optional<std::vector<uint32_t>> only)
      : only_(std::move(only)) {}

  void Refresh();

  [[nodiscard]] const std::vector<Recording>& all() const { return all_; }

 private:
  [[nodiscard]] std::vector<pid_t> Candidates() const;

  std::optional<std::vector<uint32_t>> only_;
  std::map<pid_t, TraceTail> tails_;
  std::vector<Recording> all_;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_RECORDINGS_H_
