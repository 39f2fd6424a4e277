// Reads a GPU's instantaneous metrics (gauges) from NVML, such as utilization,
// memory, power, clocks and error counts, and adds them to a telemetry sample.
#include "common/telemetry/nvml/gauges.h"

#include <algorithm>

namespace gpuprof::telemetry {
namespace {

using enum format::Metric;

// Sets the metric to number / divisor, if the number is known.
template <typename Number>
void SetIf(format::Sample& sample, format::Metric metric,
           std::optional<Number> number, double divisor = 1) {
  if (number) sample.Set(metric, static_cast<double>(*number) / divisor);
}

// In degrees Celsius. Falls back on the deprecated call for older drivers.
std::optional<int> TemperatureOf(Device& device) {
  nvmlTemperature_t query = {nvmlTemperature_v1, NVML_TEMPERATURE_GPU};
  if (device.Query(device.nvml().DeviceGetTemperatureV, &query)) {
    return query.temperature;
  }
  return device.Get<unsigned>(device.nvml().DeviceGetTemperature,
                              NVML_TEMPERATURE_GPU);
}

}  // namespace

void AddFastGauges(Device& device, format::Sample& sample) {
  const Nvml& nvml = device.nvml();
  if (const auto utilization =
          device.Get<nvmlUtilization_t>(nvml.DeviceGetUtilizationRates)) {
    sample.Set(kUtilization, utilization->gpu / 100.0);
    sample.Set(kMemoryUtilization, utilization->memory / 100.0);
  }
  nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
  if (device.Query(nvml.DeviceGetMemoryInfo_v2, &memory)) {
    // nvml.h contradicts itself on whether `used` includes reserved memory.
    // Taking the minimum excludes it either way.
    const Count used =
        std::min(memory.used, memory.total - memory.reserved - memory.free);
    sample.Set(kMemoryUsed, static_cast<double>(used));
    sample.Set(kMemoryFree, static_cast<double>(memory.free));
    sample.Set(kMemoryReserved, static_cast<double>(memory.reserved));
    sample.Set(kMemoryTotal, static_cast<double>(memory.total));
  }
  SetIf(sample, kPower, device.Get<unsigned>(nvml.DeviceGetPowerUsage), 1000);
  SetIf(sample, kTemperature, TemperatureOf(device));
  SetIf(sample, kSmClock,
        device.Get<unsigned>(nvml.DeviceGetClockInfo, NVML_CLOCK_SM));
  // Older drivers have this query only under its former name.
  std::optional<Count> reasons =
      device.Get<Count>(nvml.DeviceGetCurrentClocksEventReasons);
  if (!reasons) {
    reasons = device.Get<Count>(nvml.DeviceGetCurrentClocksThrottleReasons);
  }
  if (reasons) sample.SetThrottling(*reasons);
}

void AddSlowGauges(Device& device, format::Sample& sample) {
  const Nvml& nvml = device.nvml();
  SetIf(sample, kPowerLimit,
        device.Get<unsigned>(nvml.DeviceGetEnforcedPowerLimit), 1000);
  SetIf(sample, kMemoryClock,
        device.Get<unsigned>(nvml.DeviceGetClockInfo, NVML_CLOCK_MEM));
  SetIf(sample, kMaxSmClock,
        device.Get<unsigned>(nvml.DeviceGetMaxClockInfo, NVML_CLOCK_SM));
  Device::Field field = {NVML_FI_DEV_MEMORY_TEMP};
  device.Read(absl::MakeSpan(&field, 1));
  // Some GPUs without this sensor report zero.
  if (field.value != 0U) SetIf(sample, kMemoryTemperature, field.value);

  unsigned percent = 0;
  unsigned period_us = 0;
  if (device.Query(nvml.DeviceGetEncoderUtilization, &percent, &period_us)) {
    sample.Set(kEncoder, percent / 100.0);
  }
  if (device.Query(nvml.DeviceGetDecoderUtilization, &percent, &period_us)) {
    sample.Set(kDecoder, percent / 100.0);
  }
  SetIf(sample, kPcieReplays,
        device.Get<unsigned>(nvml.DeviceGetPcieReplayCounter));
  const auto errors = [&](nvmlMemoryErrorType_t type) {
    return device.Get<Count>(nvml.DeviceGetTotalEccErrors, type,
                             NVML_VOLATILE_ECC);
  };
  SetIf(sample, kEccCorrected, errors(NVML_MEMORY_ERROR_TYPE_CORRECTED));
  SetIf(sample, kEccUncorrected, errors(NVML_MEMORY_ERROR_TYPE_UNCORRECTED));
  unsigned correctable = 0;
  unsigned uncorrectable = 0;
  unsigned pending = 0;
  unsigned failed = 0;
  if (device.Query(nvml.DeviceGetRemappedRows, &correctable, &uncorrectable,
                   &pending, &failed)) {
    sample.Set(kRowsCorrectable, correctable);
    sample.Set(kRowsUncorrectable, uncorrectable);
    sample.Set(kRowsPending, pending != 0 ? 1 : 0);
    sample.Set(kRowsFailed, failed != 0 ? 1 : 0);
  }
}

}  // namespace gpuprof::telemetry
