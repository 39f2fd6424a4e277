// Renders one sample of `gpuprof monitor` as a live screen (screen.cc), or as
// text or JSON lines (lines.cc).
#ifndef GPUPROF_LIB_TOOLS_MONITOR_VIEW_H_
#define GPUPROF_LIB_TOOLS_MONITOR_VIEW_H_

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "tools/monitor/job_view.h"
#include "tools/monitor/machine.h"
#include "tools/monitor/recordings.h"

namespace gpuprof::monitor {

// The local time and a space, as the prefix of an output line.
inline std::string Timestamp(absl::Time time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S ", time, absl::LocalTimeZone());
}

// Everything that the monitor knows at one sampling time.
struct Frame {
  absl::Time time;
  std::string subject;  // The name of the host, or the path of the job.
  const std::vector<Device>& devices;
  const std::vector<Recording>& recordings;
  // Set when a job is followed. Only Prometheus then gets `devices` and
  // `recordings`.
  const Job* job = nullptr;
  std::vector<Alert> job_alerts;  // Those that are firing.
};

// Text and ANSI escape codes that overwrite the previous frame. `log` holds the
// monitor's warnings and alerts, oldest first. No terminal mode is changed, so
// nothing has to be restored at exit.
std::string RenderScreen(const Frame& frame,
                         const std::vector<std::string>& log, size_t width,
                         size_t height);
// Both give one line for each GPU, for the host and for each process that is
// recording a trace.
std::string RenderLines(const Frame& frame);
std::string RenderJsonLines(const Frame& frame);

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_VIEW_H_
