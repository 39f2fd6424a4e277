// The statistics that `gpuprof monitor` keeps for a running program: time by
// scope (a named, timed block) and by kernel, the values of counters (numbers
// that the program samples, such as a loss), and dropped events.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_ACTIVITY_H_
#define GPUPROF_LIB_TOOLS_MONITOR_ACTIVITY_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "common/format/records.h"

namespace gpuprof::monitor {

// How many instances of a scope or kernel ended, and the total time in them.
struct TimeTotal {
  TimeTotal& operator+=(const TimeTotal& other) {
    return *this = {count + other.count, ns + other.ns};
  }

  uint64_t count = 0;
  int64_t ns = 0;
};
using TotalsByName = std::map<std::string, TimeTotal>;

// The `max_count` entries with the most time, in descending order.
std::vector<std::pair<std::string, TimeTotal>> Busiest(const TotalsByName& all,
                                                       size_t max_count);

// The statistics of one process over a period: either since the monitor first
// saw it, or in the last ten seconds. TraceTail (trace_tail.h) computes both
// from the growing trace file.
struct Activity {
  // The number of events that the recorder dropped, for each kind of event.
  [[nodiscard]] std::vector<std::pair<const char*, uint64_t>> DroppedByKind()
      const;
  [[nodiscard]] uint64_t Dropped() const;

  format::Process process;
  format::Losses losses;  // As the recorder last reported them.
  TotalsByName scopes;
  TotalsByName kernels;
  std::map<std::string, double> counters;  // The latest value of each counter.
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_ACTIVITY_H_
