// A simulated libnvidia-ml.so.1 for the GPUs of the simulated CUDA. It only has
// queries, and no function that changes a setting. docs/testing.md lists the
// environment variables that control it.
//
// CUDA's GPU n has the NVML index GpuCount() - 1 - n. At t seconds after the
// start time (NVSIM_NVML_EPOCH) it draws 100 + 50 n + RAMP x t watts, and each
// of its traffic counters grows at a constant rate.
//
// RAMP and the other upper-case names are settings, which a test gives as
// NVSIM_NVML_<name>; see Setting(). Each query also has an upper-case name,
// such as POWER. The setting FAIL_<query> makes that query return an error
// code, and FORBID_<query> makes it end the process.
#include <nvml.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>
#include <string>
#include <thread>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,google-runtime-int)
struct nvmlDevice_st {
  int number;        // CUDA's device number.
  bool is_instance;  // A MIG instance, not a whole GPU.
};
struct nvmlEventSet_st {
  std::vector<nvmlDevice_t> watched;
  std::deque<nvmlEventData_t> pending;
  bool is_broken = false;  // Registering a device has failed.
};
struct nvmlGpmSample_st {
  int number;
  double seconds;
};

namespace {

using Count = unsigned long long;

constexpr int kMaxGpus = 16;
constexpr unsigned kLinks = 4;
constexpr Count kGib = Count{1} << 30;

std::atomic<bool> initialised = false;
nvmlDevice_st devices[2][kMaxGpus];  // [is_instance][number]

// Prints the NVML rule that the caller broke, and ends the process.
[[noreturn]] void Violation(const char* rule) {
  std::fprintf(stderr, "simulated NVML: %s\n", rule);
  std::_Exit(97);
}

// Returns the setting `name` for the GPU `number`. NVSIM_NVML_X sets X for all
// GPUs, and NVSIM_NVML_X_3 for GPU 3 alone. The file NVSIM_NVML_FILE, with
// lines of "X value", takes precedence and may change during the run.
double Setting(const std::string& name, int number, double fallback) {
  const std::string per_gpu = name + "_" + std::to_string(number);
  if (const char* path = std::getenv("NVSIM_NVML_FILE")) {
    std::ifstream file(path);
    std::string key;
    for (double value = 0; file >> key >> value;) {
      if (key == per_gpu || key == name) return value;
    }
  }
  for (const std::string& key : {per_gpu, name}) {
    if (const char* text = std::getenv(("NVSIM_NVML_" + key).c_str())) {
      return std::strtod(text, nullptr);
    }
  }
  return fallback;
}

int GpuCount() {
  const char* text = std::getenv("NVSIM_GPUS");
  return text == nullptr ? 2 : static_cast<int>(std::strtol(text, nullptr, 10));
}

// Returns the seconds since the start time, which by default is the first call.
double Seconds() {
  const auto now = [] {
    return std::chrono::duration<double>(
               std::chrono::system_clock::now().time_since_epoch())
        .count();
  };
  static const double kEpoch = Setting("EPOCH", 0, now());
  return now() - kEpoch;
}

// Returns a counter that grows by `per_second`, and wraps around 0.5 s after
// the start time.
Count WrappingCounter(double per_second) {
  return static_cast<Count>(std::llround(per_second * (Seconds() - 0.5)));
}

double Watts(int number, double seconds) {
  return 100 + 50 * number + Setting("RAMP", number, 0) * seconds;
}

// Returns the UUID that the simulated CUPTI reports for this GPU, without the
// prefix "GPU-".
std::string UuidOf(int number) {
  std::string text;
  for (int i = 0; i < 16; ++i) {
    char digits[4];
    std::snprintf(digits, sizeof digits, "%02x", (number * 16 + i) & 0xFF);
    text += (i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "") +
            std::string(digits);
  }
  return text;
}

bool HasMig(int number) { return Setting("MIG", number, 0) != 0; }

// NVML has an older and a newer function for some values, such as the
// temperature. If the setting OLD_DRIVER is non-zero, the newer one fails as
// not found.
bool HasOldDriver() { return Setting("OLD_DRIVER", 0, 0) != 0; }

void FillPciInfo(int number, nvmlPciInfo_t* pci) {
  std::snprintf(pci->busId, sizeof pci->busId, "00000000:%02X:00.0",
                0x3B + number);
}

// Returns the status of `query` on this GPU, after applying the faults that the
// test injects. Repeating an unsupported query more than 8 times on a thread is
// a violation. The queries USE (utilization), ENCODER and ROWS (remapped rows)
// are unsupported on a GPU with MIG.
nvmlReturn_t CheckQuery(nvmlDevice_t device, const std::string& query) {
  if (!initialised) Violation("a call before nvmlInit");
  if (device == nullptr || device->is_instance) {
    Violation("a handle that is of no whole GPU");
  }
  if (Setting("LOST", device->number, 0) != 0) return NVML_ERROR_GPU_IS_LOST;
  if (Setting("HANG", device->number, 0) != 0) {
    std::this_thread::sleep_for(std::chrono::hours(1));
  }
  if (Setting("FORBID_" + query, device->number, 0) != 0) {
    Violation("a question that the test forbids");
  }
  const bool blocked_by_mig =
      (query == "USE" || query == "ENCODER" || query == "ROWS") &&
      HasMig(device->number);
  const auto failure = static_cast<nvmlReturn_t>(
      Setting("FAIL_" + query, device->number,
              blocked_by_mig ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS));
  static thread_local std::map<std::pair<int, std::string>, int>
      unsupported_queries;
  if (failure == NVML_ERROR_NOT_SUPPORTED &&
      ++unsupported_queries[{device->number, query}] > 8) {
    Violation("a question that is not supported is asked over and over");
  }
  return failure;
}

// Stores `value` in `out` if the query succeeds.
template <typename Out, typename Value>
nvmlReturn_t Reply(nvmlDevice_t device, const char* query, Out* out,
                   Value value) {
  const nvmlReturn_t result = CheckQuery(device, query);
  if (result == NVML_SUCCESS) *out = static_cast<Out>(value);
  return result;
}

// Replies with the setting that has the same name as the query, or with
// `fallback` if it is not set.
template <typename Out>
nvmlReturn_t ReplySetting(nvmlDevice_t device, const char* name, Out* out,
                          double fallback) {
  return Reply(device, name, out, Setting(name, device->number, fallback));
}

nvmlReturn_t ReplyText(nvmlDevice_t device, char* out, unsigned size,
                       const std::string& text) {
  if (text.size() >= size) return NVML_ERROR_INSUFFICIENT_SIZE;
  const nvmlReturn_t result = CheckQuery(device, "TEXT");
  if (result == NVML_SUCCESS) std::snprintf(out, size, "%s", text.c_str());
  return result;
}

// Answers one field of nvmlDeviceGetFieldValues. A narrow (32-bit) value has
// garbage in the rest of the union, to catch a caller that ignores valueType.
// The PCIe counters are in bytes, and those of NVLink in KiB for the link that
// field.scopeId names.
nvmlReturn_t FillField(nvmlDevice_t device, nvmlFieldValue_t& field) {
  const nvmlReturn_t result =
      CheckQuery(device, "FIELD" + std::to_string(field.fieldId));
  if (result != NVML_SUCCESS) return result;
  const auto narrow = [&](Count value) {
    field.valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
    field.value.ullVal = ~Count{0};
    field.value.uiVal = static_cast<unsigned>(value);
    return NVML_SUCCESS;
  };
  const auto wide = [&](Count value) {
    field.valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
    field.value.ullVal = value;
    return NVML_SUCCESS;
  };
  switch (field.fieldId) {
    case NVML_FI_DEV_MEMORY_TEMP:
      return narrow(50);
    case NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON:
      return narrow(25000);
    case NVML_FI_DEV_PCIE_COUNT_TX_BYTES:
      return narrow(WrappingCounter(2e9));
    case NVML_FI_DEV_PCIE_COUNT_RX_BYTES:
      return narrow(WrappingCounter(6e9));
    case NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX:
      return wide(WrappingCounter(1e9 * (field.scopeId + 1) / 1024));
    case NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX:
      return wide(WrappingCounter(0.5e9 / 1024));
    default:
      return NVML_ERROR_NOT_SUPPORTED;
  }
}

}  // namespace

nvmlReturn_t nvmlInit_v2() {
  const auto result = static_cast<nvmlReturn_t>(Setting("FAIL_INIT", 0, 0));
  Seconds();
  if (result != NVML_SUCCESS || initialised) return result;
  for (int number = 0; number < kMaxGpus; ++number) {
    devices[0][number] = {number, false};
    devices[1][number] = {number, true};
  }
  initialised = true;
  std::atexit([] { initialised = false; });
  return result;
}

const char* nvmlErrorString(nvmlReturn_t result) {
  return result == NVML_ERROR_NO_PERMISSION ? "Insufficient Permissions"
                                            : "Unknown Error";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned size) {
  std::snprintf(version, size, "580.0");
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  *count = GpuCount();
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index,
                                           nvmlDevice_t* device) {
  nvmlDevice_t found = &devices[0][GpuCount() - 1 - index];
  return Reply(found, "HANDLE", device, found);
}

// Ignores the four characters of the prefix, "GPU-" or "MIG-". Under MIG,
// returns the handle of the instance.
nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  for (int number = 0; number < GpuCount(); ++number) {
    if (uuid + 4 != UuidOf(number)) continue;
    return Reply(&devices[0][number], "HANDLE", device,
                 &devices[HasMig(number) ? 1 : 0][number]);
  }
  return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(
    nvmlDevice_t instance, nvmlDevice_t* device) {
  if (!instance->is_instance) return NVML_ERROR_INVALID_ARGUMENT;
  *device = &devices[0][instance->number];
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned* index) {
  return Reply(device, "INDEX", index, GpuCount() - 1 - device->number);
}

// Under MIG, CUDA reports the UUID of the instance, so the whole GPU needs a
// different UUID. GPU n then gets the UUID of the number n + 8.
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned size) {
  const int number = device->number + (HasMig(device->number) ? 8 : 0);
  return ReplyText(device, uuid, size, "GPU-" + UuidOf(number));
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned size) {
  return ReplyText(device, name, size, "Simulated GPU");
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  FillPciInfo(device->number, pci);
  return CheckQuery(device, "PCI");
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device,
                                           nvmlUtilization_t* use) {
  use->memory = 20;
  return ReplySetting(device, "USE", &use->gpu, 90 - 10 * device->number);
}

// nvmlDeviceGetDecoderUtilization is left out on purpose, so that the library
// lacks a function.
nvmlReturn_t nvmlDeviceGetEncoderUtilization(nvmlDevice_t device,
                                             unsigned* percent,
                                             unsigned* period_us) {
  *period_us = 167'000;
  return Reply(device, "ENCODER", percent, 15);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device,
                                        nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2) {
    return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  }
  const Count used = (device->number + 1) * kGib;
  *memory = {memory->version, 80 * kGib, kGib / 2, 80 * kGib - kGib / 2 - used,
             used};
  if (Setting("USED_HAS_RESERVED", device->number, 0) != 0) {
    memory->used += memory->reserved;
  }
  return CheckQuery(device, "MEMORY");
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device,
                                     unsigned* milliwatts) {
  return Reply(device, "POWER", milliwatts,
               1000 * Watts(device->number, Seconds()));
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device,
                                             unsigned* milliwatts) {
  return Reply(device, "LIMIT", milliwatts, 700'000);
}

// The integral of Watts(), plus the setting JOULES. Its default of -50 makes
// the unsigned counter wrap around soon after the start time.
nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device,
                                                 Count* millijoules) {
  const nvmlReturn_t result = CheckQuery(device, "ENERGY");
  const double start = Watts(device->number, 0);
  const double ramp = Setting("RAMP", device->number, 0);
  const double offset = Setting("JOULES", device->number, -50);
  const double t = Seconds();
  *millijoules = std::llround(1000 * (offset + start * t + ramp * t * t / 2));
  return result;
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device,
                                       nvmlTemperature_t* request) {
  if (HasOldDriver()) return NVML_ERROR_FUNCTION_NOT_FOUND;
  if (request->version != nvmlTemperature_v1) {
    Violation("a temperature is asked for without a version");
  }
  if (request->sensorType != NVML_TEMPERATURE_GPU) {
    return NVML_ERROR_INVALID_ARGUMENT;
  }
  return ReplySetting(device, "TEMPERATURE", &request->temperature,
                      60 + device->number);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device,
                                      nvmlTemperatureSensors_t /*sensor*/,
                                      unsigned* degrees) {
  return ReplySetting(device, "TEMPERATURE", degrees, 60 + device->number);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    Count* reasons) {
  if (HasOldDriver()) return NVML_ERROR_FUNCTION_NOT_FOUND;
  return ReplySetting(device, "REASONS", reasons, nvmlClocksEventReasonGpuIdle);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       Count* reasons) {
  return ReplySetting(device, "REASONS", reasons, nvmlClocksEventReasonGpuIdle);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type,
                                    unsigned* megahertz) {
  return type == NVML_CLOCK_SM
             ? ReplySetting(device, "CLOCK", megahertz, 2000)
             : ReplySetting(device, "MEMORY_CLOCK", megahertz, 2600);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device,
                                       nvmlClockType_t /*type*/,
                                       unsigned* megahertz) {
  return Reply(device, "MAX_CLOCK", megahertz, 2000);
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count,
                                      nvmlFieldValue_t* fields) {
  bool has_any = false;
  for (int i = 0; i < count; ++i) {
    fields[i].nvmlReturn = FillField(device, fields[i]);
    has_any |= fields[i].nvmlReturn == NVML_SUCCESS;
  }
  const nvmlReturn_t result = CheckQuery(device, "FIELDS");
  return result != NVML_SUCCESS || has_any ? result : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t device,
                                         nvmlPcieUtilCounter_t counter,
                                         unsigned* kilobytes) {
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  return Reply(device, "THROUGHPUT", kilobytes,
               (counter == NVML_PCIE_UTIL_TX_BYTES ? 2e9 : 6e9) / 1024);
}

nvmlReturn_t nvmlDeviceGetPcieReplayCounter(nvmlDevice_t device,
                                            unsigned* count) {
  return ReplySetting(device, "REPLAYS", count, 0);
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device,
                                                 unsigned* generation) {
  return Reply(device, "GENERATION", generation, 1);
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t device,
                                                unsigned* generation) {
  return ReplySetting(device, "MAX_GENERATION", generation, 3);
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device,
                                            unsigned* lanes) {
  return ReplySetting(device, "WIDTH", lanes, 16);
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device,
                                           unsigned* lanes) {
  return Reply(device, "MAX_WIDTH", lanes, 16);
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device,
                                         nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t since,
                                         Count* count) {
  if (since != NVML_VOLATILE_ECC) return Reply(device, "ECC", count, 7);
  const char* name =
      type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? "CORRECTED" : "UNCORRECTED";
  return Reply(device, "ECC", count, Setting(name, device->number, 0));
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned* corrected,
                                       unsigned* uncorrected, unsigned* pending,
                                       unsigned* failed) {
  *corrected = 2;
  *uncorrected = 0;
  *pending = static_cast<unsigned>(Setting("ROWS_PENDING", device->number, 0));
  *failed = static_cast<unsigned>(Setting("ROWS_FAILED", device->number, 0));
  return CheckQuery(device, "ROWS");
}

// NVLinks 0 and 1 go to a switch, and 2 and 3 to the next GPU. The setting
// LINKS_DOWN is a bit mask of links.
nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link,
                                      nvmlEnableState_t* state) {
  if (link >= kLinks) return NVML_ERROR_INVALID_ARGUMENT;
  const auto down =
      static_cast<unsigned>(Setting("LINKS_DOWN", device->number, 0));
  return Reply(
      device, "NVLINK", state,
      (down >> link & 1) != 0 ? NVML_FEATURE_DISABLED : NVML_FEATURE_ENABLED);
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(
    nvmlDevice_t device, unsigned link, nvmlIntNvLinkDeviceType_t* type) {
  return Reply(
      device, "NVLINK", type,
      link < 2 ? NVML_NVLINK_DEVICE_TYPE_SWITCH : NVML_NVLINK_DEVICE_TYPE_GPU);
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device,
                                                 unsigned /*link*/,
                                                 nvmlPciInfo_t* pci) {
  FillPciInfo((device->number + 1) % GpuCount(), pci);
  return CheckQuery(device, "NVLINK");
}

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(
    nvmlDevice_t a, nvmlDevice_t b, nvmlGpuTopologyLevel_t* level) {
  return Reply(a, "TOPOLOGY", level,
               a->number / 2 == b->number / 2 ? NVML_TOPOLOGY_SINGLE
                                              : NVML_TOPOLOGY_SYSTEM);
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t* set) {
  *set = new nvmlEventSet_st;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set) {
  delete set;
  return NVML_SUCCESS;
}

// If the setting XID is not zero, that Xid event is queued at once.
nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, Count types,
                                      nvmlEventSet_t set) {
  if (set->is_broken) Violation("a set of events is used after a failure");
  const nvmlReturn_t result = CheckQuery(device, "EVENTS");
  set->is_broken = result == NVML_ERROR_UNKNOWN;
  if (result != NVML_SUCCESS) return result;
  set->watched.push_back(device);
  const auto xid = static_cast<Count>(Setting("XID", device->number, 0));
  if (xid != 0 && (types & nvmlEventTypeXidCriticalError) != 0) {
    set->pending.push_back({device, nvmlEventTypeXidCriticalError, xid});
  }
  return result;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t* event,
                                 unsigned timeout_ms) {
  if (set->is_broken) Violation("a set of events is used after a failure");
  if (set->pending.empty()) {
    for (nvmlDevice_t device : set->watched) {
      const nvmlReturn_t result = CheckQuery(device, "WAIT");
      if (result != NVML_SUCCESS) return result;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(timeout_ms));
    return NVML_ERROR_TIMEOUT;
  }
  *event = set->pending.front();
  set->pending.pop_front();
  return NVML_SUCCESS;
}

// GPM (GPU Performance Monitoring) computes metrics from two samples. It is
// supported only if the setting GPM is not zero.
nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device,
                                       nvmlGpmSupport_t* support) {
  if (support->version != NVML_GPM_SUPPORT_VERSION) {
    return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  }
  return ReplySetting(device, "GPM", &support->isSupportedDevice, 0);
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t* sample) {
  *sample = new nvmlGpmSample_st;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample) {
  delete sample;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t sample) {
  return Reply(device, "GPM_SAMPLE", sample,
               nvmlGpmSample_st{device->number, Seconds()});
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* request) {
  if (request->version != NVML_GPM_METRICS_GET_VERSION) {
    return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  }
  if (request->sample1->number != request->sample2->number ||
      request->sample2->seconds - request->sample1->seconds <= 0.1) {
    Violation(
        "two samples of activity must be of one GPU, in order, and over 100 ms "
        "apart");
  }
  const std::map<unsigned, double> values = {
      {NVML_GPM_METRIC_SM_UTIL, 75},
      {NVML_GPM_METRIC_ANY_TENSOR_UTIL, 25},
      {NVML_GPM_METRIC_DRAM_BW_UTIL, 50},
      {NVML_GPM_METRIC_PCIE_TX_PER_SEC, 1000},
      {NVML_GPM_METRIC_PCIE_RX_PER_SEC, 3000}};
  for (unsigned i = 0; i < request->numMetrics; ++i) {
    nvmlGpmMetric_t& metric = request->metrics[i];
    const auto found = values.find(metric.metricId);
    metric.nvmlReturn =
        found == values.end() ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
    metric.value = found == values.end() ? 0 : found->second;
  }
  return NVML_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,google-runtime-int)
