// Samples the CPU, memory, disk and network usage of the whole machine from
// /proc.
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_HOST_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_HOST_H_

#include <array>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "common/format/telemetry.h"
#include "common/telemetry/counter_delta.h"

namespace gpuprof::telemetry {

// The recorder's telemetry and `gpuprof monitor` each keep one Host, and call
// TakeSample periodically. Not thread-safe.
class Host {
 public:
  // `root` is the directory that contains proc/ and sys/. Tests override it.
  explicit Host(std::string root = "") : root_(std::move(root)) {}

  // CPU usage and I/O rates refer to the time since the previous sample. They
  // are left out of the first sample, and of one that follows within 100 ms.
  format::Sample TakeSample(int64_t now_ns);

 private:
  // Bytes read and written for each disk, or received and sent for each network
  // interface.
  using ByteCounts = std::map<std::string, std::array<uint64_t, 2>>;
  using Deltas = std::map<std::string, std::array<CounterDelta, 2>>;
  // CPU time summed over all CPUs, from /proc/stat.
  struct CpuTicks {
    uint64_t busy = 0;
    uint64_t iowait = 0;
    uint64_t total = 0;
  };

  [[nodiscard]] std::string Read(const char* path) const;
  bool IsHardware(const std::string& sysfs_dir);
  void AddCpuUsage(format::Sample& sample);
  void AddMemory(format::Sample& sample) const;
  ByteCounts ReadDiskBytes();
  ByteCounts ReadNetworkBytes();
  // Sets the two `metrics`, one for each direction, to the bytes per second
  // summed over the devices in `counts`. `deltas` holds the previous readings.
  static void AddRates(const ByteCounts& counts, Deltas& deltas,
                       std::array<format::Metric, 2> metrics,
                       format::Sample& sample);

  std::string root_;
  std::optional<int64_t> last_read_ns_;  // When the counters were last read.
  std::optional<CpuTicks> ticks_;
  std::map<std::string, bool> hardware_;  // Caches IsHardware.
  Deltas disks_;
  Deltas interfaces_;
};

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_HOST_H_
