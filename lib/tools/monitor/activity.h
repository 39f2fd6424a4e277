// What the monitor knows of a running program.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_ACTIVITY_H_
#define GPUPROF_LIB_TOOLS_MONITOR_ACTIVITY_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "common/format/records.h"

namespace gpuprof::monitor {

struct Busy {
  Busy& operator+=(const Busy& other) {
    return *this = {count + other.count, ns + other.ns};
  }

  uint64_t count = 0;
  int64_t ns = 0;
};
using BusyByName = std::map<std::string, Busy>;

// The `most` with the most time, in that order.
std::vector<std::pair<std::string, Busy>> Busiest(const BusyByName& all,
                                                  size_t most);

// All but the latest values count from when the monitor first saw the program.
struct Activity {
  // The events that found no room.
  [[nodiscard]] std::vector<std::pair<const char*, uint64_t>> DroppedByKind()
      const;
  [[nodiscard]] uint64_t Dropped() const;

  format::Process process;
  format::Losses losses;
  BusyByName scopes;
  BusyByName kernels;
  std::map<std::string, double> counters;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_ACTIVITY_H_
