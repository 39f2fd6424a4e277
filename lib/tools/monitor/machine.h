// Samples the telemetry of this machine's GPUs and host for `gpuprof monitor`,
// and keeps a short history.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_MACHINE_H_
#define GPUPROF_LIB_TOOLS_MONITOR_MACHINE_H_

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/format/telemetry.h"
#include "common/telemetry/gpus.h"
#include "common/telemetry/host.h"

namespace gpuprof::monitor {

// A monitored GPU, or the host, with its recent samples.
struct Device {
  // The latest sample. Machine::Refresh must have been called.
  [[nodiscard]] const format::Sample& now() const { return history.back(); }
  [[nodiscard]] bool is_host() const {
    return info.index == format::kHostIndex;
  }
  // Appends a sample, and keeps at most `max_history`.
  void Add(format::Sample sample, size_t max_history);
  // "GPU 3", "GPU 3 of node7" or "host".
  [[nodiscard]] std::string Title() const;
  // The latest value of `metric` as text, with its unit.
  [[nodiscard]] std::string Readable(format::Metric metric) const;

  format::PhysicalGpu info;
  std::string host;  // Set for a GPU of a job, whose samples come from a trace.
  std::deque<format::Sample> history;  // Oldest first.
  // The energy used and the number of Xid errors (the driver's reports of GPU
  // errors) since the monitor started. Each is nullopt if the device does not
  // report it.
  std::optional<double> joules;
  std::optional<uint64_t> xids;
  uint64_t last_xid = 0;  // The code of the latest Xid error, or 0.
};

// Monitor (monitor.h) owns one, and calls Refresh at each sampling interval.
class Machine {
 public:
  // Monitors the GPUs with the NVML indices in `only`, or all GPUs if that is
  // empty. Takes a baseline sample, against which the first rates are computed.
  explicit Machine(const std::vector<uint32_t>& only);

  // Appends a new sample to each device's history. May block in the driver.
  void Refresh();

  [[nodiscard]] const std::string& name() const { return name_; }
  // The GPUs, followed by the host.
  [[nodiscard]] const std::vector<Device>& all() const { return all_; }
  // Not OK if NVML could not be opened. Only the host is monitored then.
  [[nodiscard]] const absl::Status& gpu_status() const { return gpu_status_; }

 private:
  format::Sample TakeSample(const Device& device, telemetry::Depth depth);

  std::string name_;
  std::unique_ptr<telemetry::Gpus> gpus_;
  absl::Status gpu_status_;
  telemetry::Host host_;
  std::vector<Device> all_;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_MACHINE_H_
