// The table of all telemetry metrics (periodic samples of GPU and host state),
// with the name, unit and meaning of each, and the accessors of a Sample.
#include "common/format/telemetry.h"

#include <algorithm>

namespace gpuprof::format {
namespace {

using enum Metric;
using enum MetricUnit;

constexpr MetricInfo kMetrics[] = {
    {kUtilization, "utilization", kShare, "Time in which any kernel ran"},
    {kMemoryUtilization, "memory_utilization", kShare,
     "Time in which the memory was read or written"},
    {kEncoder, "encoder", kShare, "Use of the video encoder"},
    {kDecoder, "decoder", kShare, "Use of the video decoder"},
    {kGraphicsActive, "engine_active", kShare,
     "Time in which the compute or graphics engine was active"},
    {kSmActive, "sm_active", kShare, "SMs that had an active warp"},
    {kSmOccupancy, "sm_occupancy", kShare, "Resident warps / maximum"},
    {kTensorActive, "tensor_active", kShare, "Cycles with tensor cores active"},
    {kDramActive, "dram_active", kShare, "Memory bandwidth used / peak"},
    {kMemoryUsed, "memory_used", kBytes, "Memory in use by all processes"},
    {kMemoryFree, "memory_free", kBytes, "Free memory"},
    {kMemoryReserved, "memory_reserved", kBytes,
     "Memory reserved by the driver"},
    {kMemoryTotal, "memory_total", kBytes, "Total memory"},
    {kPower, "power", kWatts, "Power drawn"},
    {kPowerLimit, "power_limit", kWatts, "Enforced power limit"},
    {kEnergy, "energy", kJoules, "Energy used"},
    {kTemperature, "temperature", kCelsius, "GPU temperature"},
    {kMemoryTemperature, "memory_temperature", kCelsius, "Memory temperature"},
    {kSmClock, "sm_clock", kMegahertz, "SM clock"},
    {kMemoryClock, "memory_clock", kMegahertz, "Memory clock"},
    {kMaxSmClock, "max_sm_clock", kMegahertz, "Maximum SM clock"},
    {kThrottled, "throttled", kFlag, "Throttled by power, heat or hardware"},
    {kThrottledByPower, "throttled_by_power", kFlag,
     "Throttled by the power limit"},
    {kThrottledByHeat, "throttled_by_heat", kFlag, "Throttled by heat"},
    {kThrottledByHardware, "throttled_by_hardware", kFlag,
     "Hardware slowdown or power brake"},
    {kPcieSent, "pcie_sent", kBytesPerSecond, "Sent over PCIe"},
    {kPcieReceived, "pcie_received", kBytesPerSecond, "Received over PCIe"},
    {kNvlinkSent, "nvlink_sent", kBytesPerSecond, "Sent over NVLink"},
    {kNvlinkReceived, "nvlink_received", kBytesPerSecond,
     "Received over NVLink"},
    {kPcieReplays, "pcie_replays", kCount, "Retransmitted PCIe packets"},
    {kEccCorrected, "ecc_corrected", kCount,
     "Memory errors corrected since the driver was loaded"},
    {kEccUncorrected, "ecc_uncorrected", kCount,
     "Memory errors not corrected since the driver was loaded"},
    {kRowsCorrectable, "rows_correctable", kCount,
     "Rows of memory remapped for corrected errors"},
    {kRowsUncorrectable, "rows_uncorrectable", kCount,
     "Rows of memory remapped for errors that were not corrected"},
    {kRowsPending, "rows_pending", kFlag, "Row remapping awaits a GPU reset"},
    {kRowsFailed, "rows_failed", kFlag, "Row remapping has failed"},
    {kXid, "xid", kCode, "Xid error that the driver reported"},
    {kLost, "lost", kFlag, "The driver cannot reach the GPU"},
    {kCpu, "cpu", kShare, "Utilization of all host CPUs"},
    {kIoWait, "io_wait", kShare, "CPU time idle, waiting for disk I/O"},
    {kHostMemoryUsed, "host_memory_used", kBytes, "Host memory in use"},
    {kHostMemoryTotal, "host_memory_total", kBytes, "Total host memory"},
    {kDiskRead, "disk_read", kBytesPerSecond, "Read from local disks"},
    {kDiskWritten, "disk_written", kBytesPerSecond, "Written to local disks"},
    {kNetworkReceived, "network_received", kBytesPerSecond,
     "Received by network cards, without RDMA"},
    {kNetworkSent, "network_sent", kBytesPerSecond,
     "Sent by network cards, without RDMA"},
};

// InfoOf() requires kMetrics to be in the order of the enum.
static_assert([] {
  size_t number = 0;
  for (const MetricInfo& info : kMetrics) {
    if (static_cast<size_t>(info.metric) != ++number) return false;
  }
  return true;
}());

}  // namespace

absl::Span<const MetricInfo> AllMetrics() { return kMetrics; }

double MetricInfo::scale() const {
  if (unit == kShare || unit == kFlag) return 1e6;
  return unit == kWatts || unit == kJoules || unit == kCelsius ? 1e3 : 1;
}

absl::string_view MetricInfo::unit_name() const {
  constexpr absl::string_view kNames[] = {
      "share", "B", "B/s", "W", "J", "C", "MHz", "count", "flag", "code"};
  return kNames[static_cast<size_t>(unit)];
}

void Sample::SetThrottling(uint64_t reasons) {
  // The bits are nvmlClocksThrottleReason values: 0x04 SwPowerCap, 0x20 and
  // 0x40 Sw/HwThermalSlowdown, 0x08 HwSlowdown and 0x80 HwPowerBrakeSlowdown.
  const bool power = (reasons & 0x04) != 0;
  const bool heat = (reasons & 0x60) != 0;
  const bool hardware = (reasons & 0x88) != 0;
  Set(kThrottled, power || heat || hardware ? 1 : 0);
  Set(kThrottledByPower, power ? 1 : 0);
  Set(kThrottledByHeat, heat ? 1 : 0);
  Set(kThrottledByHardware, hardware ? 1 : 0);
}

std::optional<double> Sample::operator[](Metric metric) const {
  const auto last =
      std::find_if(values.rbegin(), values.rend(), [=](const Value& value) {
        return value.metric == metric && value.link == kNoId;
      });
  return last == values.rend() ? std::nullopt : std::optional(last->number);
}

std::optional<double> Sample::Joules() const {
  if (span.duration_ns <= 0) return std::nullopt;
  if (const std::optional<double> counted = (*this)[kEnergy]) return counted;
  const std::optional<double> watts = (*this)[kPower];
  if (!watts) return std::nullopt;
  return *watts * static_cast<double>(span.duration_ns) / 1e9;
}

}  // namespace gpuprof::format
