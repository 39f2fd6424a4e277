// Adds up what a running program has appended to its trace.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_TRACE_TAIL_H_
#define GPUPROF_LIB_TOOLS_MONITOR_TRACE_TAIL_H_

#include <deque>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "tools/monitor/activity.h"

namespace gpuprof::monitor {

class TraceTail {
 public:
  // The path changes when the trace is rotated. Returns false if the file is
  // not that process's own trace, or has no chunk yet.
  bool Read(const std::string& path, uint32_t pid);

  [[nodiscard]] const Activity& total() const { return total_; }
  // Of about the last ten seconds.
  [[nodiscard]] Activity Lately() const;

 private:
  // A scope by its thread, depth and begin, and until when it has been counted.
  using Counted = std::map<std::tuple<uint32_t, size_t, int64_t>, int64_t>;
  class Adder;

  void ReadOn(uint32_t pid);

  std::string path_;
  uint64_t offset_ = 0;
  int64_t since_ns_ = 0;
  Counted counted_;
  Activity total_;
  std::deque<std::pair<int64_t, Activity>> recent_;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_TRACE_TAIL_H_
