// Telemetry: periodic samples of GPU metrics from NVML and of host metrics from
// the Linux kernel, and the description of the sampled GPUs. proto/trace.proto
// is the reference for the fields.
#ifndef GPUPROF_LIB_COMMON_FORMAT_TELEMETRY_H_
#define GPUPROF_LIB_COMMON_FORMAT_TELEMETRY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/format/records.h"

namespace gpuprof::format {

inline constexpr char kTelemetrySource[] = "telemetry";
// The GPU index of samples that describe the host.
inline constexpr uint32_t kHostIndex = kNoId;

// The values are stored in traces. telemetry.cc gives each metric's meaning.
enum class Metric : uint8_t {
  kUnknown,
  kUtilization,
  kMemoryUtilization,
  kEncoder,
  kDecoder,
  kGraphicsActive,
  kSmActive,
  kSmOccupancy,
  kTensorActive,
  kDramActive,
  kMemoryUsed,
  kMemoryFree,
  kMemoryReserved,
  kMemoryTotal,
  kPower,
  kPowerLimit,
  kEnergy,
  kTemperature,
  kMemoryTemperature,
  kSmClock,
  kMemoryClock,
  kMaxSmClock,
  kThrottled,
  kThrottledByPower,
  kThrottledByHeat,
  kThrottledByHardware,
  kPcieSent,
  kPcieReceived,
  kNvlinkSent,
  kNvlinkReceived,
  kPcieReplays,
  kEccCorrected,
  kEccUncorrected,
  kRowsCorrectable,
  kRowsUncorrectable,
  kRowsPending,
  kRowsFailed,
  kXid,
  kLost,
  // Metrics of the host.
  kCpu,
  kIoWait,
  kHostMemoryUsed,
  kHostMemoryTotal,
  kDiskRead,
  kDiskWritten,
  kNetworkReceived,
  kNetworkSent,
};

enum class MetricUnit : uint8_t {
  kShare,  // A fraction from 0 to 1.
  kBytes,
  kBytesPerSecond,
  kWatts,
  kJoules,
  kCelsius,
  kMegahertz,
  kCount,
  kFlag,  // 0 or 1.
  kCode,  // An error code.
};

// The description of a Metric.
struct MetricInfo {
  // The file stores round(value * scale()).
  [[nodiscard]] double scale() const;
  [[nodiscard]] absl::string_view unit_name() const;
  [[nodiscard]] bool is_host_metric() const { return metric >= Metric::kCpu; }

  Metric metric;
  absl::string_view key;  // The metric's name in reports and options.
  MetricUnit unit;
  absl::string_view meaning;
};

// Returns every metric except kUnknown, in the order of the enum.
absl::Span<const MetricInfo> AllMetrics();
// `metric` must not be kUnknown.
inline const MetricInfo& InfoOf(Metric metric) {
  return AllMetrics()[static_cast<size_t>(metric) - 1];
}

// A GPU's PCIe link, or one of its NVLinks. A property that is 0 is unknown.
struct Link {
  enum Kind : uint8_t { kUnknown, kPcie, kNvlink };

  bool operator==(const Link&) const = default;

  Kind kind = kUnknown;
  uint32_t number = 0;
  bool up = false;
  std::string peer;               // "GPU 3", "switch", "host", or a PCI bus id.
  uint64_t peak_bytes_per_s = 0;  // In each direction.
  uint32_t generation = 0;
  uint32_t width = 0;
  uint32_t max_generation = 0;
  uint32_t max_width = 0;
};

// Another GPU in the same host.
struct Neighbour {
  void Serialize(auto& archive) { archive(index, distance); }

  bool operator==(const Neighbour&) const = default;

  uint32_t index = 0;     // Its PhysicalGpu::index.
  uint32_t distance = 0;  // The nvmlGpuTopologyLevel_t between the two GPUs.
};

// A physical GPU as NVML reports it, whether or not it is visible to CUDA.
struct PhysicalGpu {
  bool operator==(const PhysicalGpu&) const = default;

  uint32_t index = 0;  // The NVML index, which is not a Device::id.
  std::string uuid;
  std::string name;
  std::string bus_id;
  std::string driver;             // The driver's version.
  std::vector<uint32_t> devices;  // The GPU's Device::ids in this process.
  std::vector<Link> links;
  std::vector<Neighbour> neighbours;
};

// The metrics of one GPU, or of the host, at one time.
struct Sample {
  struct Value {
    Metric metric = Metric::kUnknown;
    uint32_t link = kNoId;  // An NVLink's number, or kNoId for the whole GPU.
    double number = 0;
  };

  void Set(Metric metric, double number, uint32_t link = kNoId) {
    values.push_back({metric, link, number});
  }
  // Sets the kThrottled metrics from NVML's bitmask of clock throttle reasons.
  void SetThrottling(uint64_t reasons);

  // Returns the metric's value for the whole GPU. If there are several, as
  // there may be for kXid, returns the last.
  [[nodiscard]] std::optional<double> operator[](Metric metric) const;
  // Returns the energy used during the span: from the GPU's energy counter if
  // available, and otherwise power * duration.
  [[nodiscard]] std::optional<double> Joules() const;

  // The time from the previous sample to this one.
  Span span;
  uint32_t gpu_index = kHostIndex;  // A PhysicalGpu::index.
  std::vector<Value> values;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_TELEMETRY_H_
