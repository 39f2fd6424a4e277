// Follows a trace file while a running program appends to it, like `tail -f`,
// and sums the time by scope and by kernel for `gpuprof monitor`.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_TRACE_TAIL_H_
#define GPUPROF_LIB_TOOLS_MONITOR_TRACE_TAIL_H_

#include <deque>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "tools/monitor/activity.h"

namespace gpuprof::monitor {

// RecordingScanner keeps one per process, and calls Read on each scan. A trace
// grows by whole chunks, which are blocks that can be decoded on their own.
class TraceTail {
 public:
  // Reads the chunks added since the last call. `path` changes when the
  // recorder starts a new file (--rotate). Returns false if the file has no
  // chunk yet, or was not recorded by process `pid`.
  bool Read(const std::string& path, uint32_t pid);

  // The totals since about ten seconds before the first Read.
  [[nodiscard]] const Activity& total() const { return total_; }
  // The totals of about the last ten seconds.
  [[nodiscard]] Activity Recent() const;

 private:
  // Maps each open scope, as (thread id, depth, begin time), to the time up to
  // which it has been counted.
  using OpenScopes = std::map<std::tuple<uint32_t, size_t, int64_t>, int64_t>;
  class Accumulator;

  void ReadNewChunks(uint32_t pid);

  std::string path_;
  uint64_t offset_ = 0;   // Where the next unread chunk starts.
  int64_t since_ns_ = 0;  // Older chunks and scope time are skipped.
  OpenScopes open_scopes_;
  Activity total_;
  // The time of each recent read, and what that read added.
  std::deque<std::pair<int64_t, Activity>> recent_;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_TRACE_TAIL_H_
