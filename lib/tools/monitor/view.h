// What the monitor prints for one moment.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_VIEW_H_
#define GPUPROF_LIB_TOOLS_MONITOR_VIEW_H_

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "tools/monitor/machine.h"
#include "tools/monitor/recordings.h"

namespace gpuprof::monitor {

struct Moment {
  // What a line begins with.
  [[nodiscard]] std::string Stamp() const {
    return absl::FormatTime("%Y-%m-%d %H:%M:%S ", time, absl::LocalTimeZone());
  }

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

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_VIEW_H_
