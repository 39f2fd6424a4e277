// The table of NVML functions. NVML is loaded at run time and never unloaded.
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_NVML_API_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_NVML_API_H_

#include <nvml.h>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace gpuprof::telemetry {

// NOLINTBEGIN(readability-identifier-naming,bugprone-macro-parentheses)
// clang-format off
#define GPUPROF_NVML_FUNCTIONS(X) \
  X(Init_v2) X(SystemGetDriverVersion) X(DeviceGetCount_v2) \
  X(DeviceGetHandleByIndex_v2) X(DeviceGetHandleByUUID) \
  X(DeviceGetDeviceHandleFromMigDeviceHandle) X(DeviceGetIndex) \
  X(DeviceGetUUID) X(DeviceGetName) X(DeviceGetPciInfo_v3) \
  X(DeviceGetUtilizationRates) X(DeviceGetEncoderUtilization) \
  X(DeviceGetDecoderUtilization) X(DeviceGetMemoryInfo_v2) \
  X(DeviceGetPowerUsage) X(DeviceGetEnforcedPowerLimit) \
  X(DeviceGetTotalEnergyConsumption) X(DeviceGetTemperatureV) \
  X(DeviceGetTemperature) X(DeviceGetClockInfo) X(DeviceGetMaxClockInfo) \
  X(DeviceGetCurrentClocksEventReasons) \
  X(DeviceGetCurrentClocksThrottleReasons) X(DeviceGetFieldValues) \
  X(DeviceGetPcieThroughput) X(DeviceGetPcieReplayCounter) \
  X(DeviceGetCurrPcieLinkGeneration) X(DeviceGetMaxPcieLinkGeneration) \
  X(DeviceGetCurrPcieLinkWidth) X(DeviceGetMaxPcieLinkWidth) \
  X(DeviceGetTotalEccErrors) X(DeviceGetRemappedRows) X(DeviceGetNvLinkState) \
  X(DeviceGetNvLinkRemotePciInfo_v2) X(DeviceGetNvLinkRemoteDeviceType) \
  X(DeviceGetTopologyCommonAncestor) X(EventSetCreate) X(EventSetFree) \
  X(DeviceRegisterEvents) X(EventSetWait_v2) X(GpmQueryDeviceSupport) \
  X(GpmSampleAlloc) X(GpmSampleFree) X(GpmSampleGet) X(GpmMetricsGet)
// clang-format on

template <typename Signature>
struct NvmlFunction;

// A pointer to an NVML function. Calling it returns an error, instead of
// crashing, if the installed NVML lacks the function.
template <typename... Parameters>
struct NvmlFunction<nvmlReturn_t(Parameters...)> {
  nvmlReturn_t operator()(Parameters... arguments) const {
    return pointer == nullptr ? NVML_ERROR_FUNCTION_NOT_FOUND
                              : pointer(arguments...);
  }

  nvmlReturn_t (*pointer)(Parameters...) = nullptr;
};

// Has one member for each function above, named without the "nvml" prefix.
struct Nvml {
  // Loads and initializes NVML. nvmlShutdown is never called, because a program
  // that starts and stops recording repeatedly would pay for initialization
  // each time.
  static absl::StatusOr<Nvml> Load();

  // Returns an Unavailable status of the form "<what>: <NVML's error string>".
  [[nodiscard]] absl::Status MakeError(absl::string_view what,
                                       nvmlReturn_t result) const;

  decltype(&nvmlErrorString) error_string = nullptr;

// Older drivers have only the functions that the header deprecates.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define GPUPROF_DECLARE(name) NvmlFunction<decltype(nvml##name)> name;
  GPUPROF_NVML_FUNCTIONS(GPUPROF_DECLARE)
#undef GPUPROF_DECLARE
#pragma GCC diagnostic pop
};
// NOLINTEND(readability-identifier-naming,bugprone-macro-parentheses)

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_NVML_API_H_
