// What is sampled of GPUs and of the host. proto/trace.proto explains the
// fields.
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
// Stands for a board's index.
inline constexpr uint32_t kHostIndex = kNoId;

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
  // Of the host.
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
  kShare,  // From 0 to 1.
  kBytes,
  kBytesPerSecond,
  kWatts,
  kJoules,
  kCelsius,
  kMegahertz,
  kCount,
  kFlag,  // 0 or 1.
  kCode,
};

struct MetricInfo {
  // The file holds a whole number of these parts of the unit.
  [[nodiscard]] double steps() const;
  [[nodiscard]] absl::string_view unit_name() const;
  [[nodiscard]] bool of_host() const { return metric >= Metric::kCpu; }

  Metric metric;
  absl::string_view key;
  MetricUnit unit;
  absl::string_view meaning;
};

// All but kUnknown.
absl::Span<const MetricInfo> AllMetrics();
inline const MetricInfo& InfoOf(Metric metric) {
  return AllMetrics()[static_cast<size_t>(metric) - 1];
}

struct Link {
  enum Kind : uint8_t { kUnknown, kPcie, kNvlink };

  bool operator==(const Link&) const = default;

  Kind kind = kUnknown;
  uint32_t number = 0;
  bool up = false;
  std::string peer;
  uint64_t peak_bytes_per_s = 0;
  uint32_t generation = 0;
  uint32_t width = 0;
  uint32_t max_generation = 0;
  uint32_t max_width = 0;
};

struct Neighbour {
  void Serialize(auto& archive) { archive(index, distance); }

  bool operator==(const Neighbour&) const = default;

  uint32_t index = 0;
  uint32_t distance = 0;
};

// A whole GPU as its driver knows it, whatever CUDA shows of it.
struct PhysicalGpu {
  bool operator==(const PhysicalGpu&) const = default;

  uint32_t index = 0;
  std::string uuid;
  std::string name;
  std::string bus_id;
  std::string driver;
  std::vector<uint32_t> devices;
  std::vector<Link> links;
  std::vector<Neighbour> neighbours;
};

struct Sample {
  struct Value {
    Metric metric = Metric::kUnknown;
    uint32_t link = kNoId;  // Of one NVLink.
    double number = 0;
  };

  void Set(Metric metric, double number, uint32_t link = kNoId) {
    values.push_back({metric, link, number});
  }
  // From NVML's bits for why the clocks are lowered.
  void SetThrottling(uint64_t reasons);

  // The last, since there may be several Xids.
  [[nodiscard]] std::optional<double> operator[](Metric metric) const;
  // In its span: by the board's own count, or else by its power.
  [[nodiscard]] std::optional<double> Joules() const;

  // It was taken at the end, and the one before it at the start.
  Span span;
  uint32_t board = kHostIndex;
  std::vector<Value> values;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_TELEMETRY_H_
