// Finds the current user's processes that are recording, for `gpuprof monitor`.
// It looks in /proc for open trace files and reads those as they grow, which
// costs the processes nothing.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_RECORDINGS_H_
#define GPUPROF_LIB_TOOLS_MONITOR_RECORDINGS_H_

#include <sys/types.h>

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "tools/monitor/trace_tail.h"

namespace gpuprof::monitor {

// One process that is recording.
struct Recording {
  Activity total;   // Since the monitor first saw the process.
  Activity recent;  // In about the last ten seconds.
  // The process records into a ring buffer in memory and has no file to read,
  // so only its counts of dropped events are known.
  bool in_ring = false;
  bool has_control = false;  // It has a socket for `gpuprof ctl`.
};

// Monitor::Run owns one, and calls Refresh before it shows each sample.
class RecordingScanner {
 public:
  // Follows the processes in `only`, or all of the user's if that is nullopt.
  explicit RecordingScanner(std::optional<std::vector<uint32_t>> only)
      : only_(std::move(only)) {}

  // Scans /proc again, reads what each trace has gained, and updates all().
  void Refresh();

  [[nodiscard]] const std::vector<Recording>& all() const { return all_; }

 private:
  // The other processes of this user that `only_` allows, sorted.
  [[nodiscard]] std::vector<pid_t> CandidatePids() const;
  // Reads what the trace at `path` has gained, with the process's tail in
  // `tails`.
  TraceTail& ReadTrace(const std::string& path, pid_t pid,
                       std::map<pid_t, TraceTail>& tails);

  std::optional<std::vector<uint32_t>> only_;
  Decoder decoder_;
  std::map<pid_t, TraceTail> tails_;
  std::vector<Recording> all_;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_RECORDINGS_H_
