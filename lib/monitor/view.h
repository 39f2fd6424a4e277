// What the monitor prints for one moment.
#ifndef GPUPROF_LIB_MONITOR_VIEW_H_
#define GPUPROF_LIB_MONITOR_VIEW_H_

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "monitor/machine.h"
#include "monitor/recordings.h"

namespace gpuprof::monitor {

struct Moment {
  absl::Time time;
  const Machine& machine;
  const std::vector<Recording>& recordings;
};

// It paints over the last one, and leaves the terminal's modes alone.
std::string Screen(const Moment& moment, const std::vector<std::string>& log,
                   size_t width, size_t height);
// One for each GPU, the host and each recording.
std::string Lines(const Moment& moment);
std::string JsonLines(const Moment& moment);

// The `most` with the most time, in that order.
std::vector<std::pair<std::string, Busy>> Busiest(const BusyByName& all,
                                                  size_t most);
uint64_t DroppedOf(const format::Losses& losses);

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_MONITOR_VIEW_H_
