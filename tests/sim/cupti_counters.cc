// Simulates CUPTI's range profiler, PM sampling and PC sampling. Every thread
// of a kernel counts as one fp32 FMA and 12 bytes of DRAM traffic. Planning of
// passes, cubin checksums and source lines need no GPU, and are forwarded to
// the real CUPTI.
//
// The range profiler measures individual kernels. PM (performance monitor)
// sampling reads counters of the whole GPU at an interval. PC sampling records
// where warps stall. The first two return their data in a "counter data image",
// an opaque buffer that the tool (the profiler under test) allocates.
// docs/testing.md lists the NVSIM_* variables.
#include "sim/cupti_counters.h"

#include <cupti.h>
#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "sim/machine.h"

namespace nvsim {
namespace {

// One range (a measured kernel) or PM sample, as stored in the tool's counter
// data image.
struct CounterEntry {
  uint64_t start = 0;
  uint64_t end = 0;
  double threads = 0;
  bool is_outlier =
      false;  // Scales all values by 1000. Set in the first PM sample.
};

// The start of a counter data image. An array of CounterEntry follows it.
struct Image {
  uint64_t magic;
  size_t capacity;
  size_t size;
};
constexpr uint64_t kImageMagic = 0x1234567890;

// The range profiler of one context.
struct RangeProfiler {
  uint8_t* image = nullptr;
  bool started = false;
  std::vector<CounterEntry> counts;
};

// PM sampling on one device. Times are in nanoseconds of CUPTI's clock.
struct PmSampler {
  uint64_t interval = 0;
  // Start of the next sample, or zero before sampling starts.
  uint64_t next = 0;
  uint64_t stopped = 0;  // Zero until sampling is stopped.
  bool is_first = true;
};

struct PcSample {
  const std::string* kernel;
  uint64_t offset;
};

// PC sampling in one context.
struct PcSampler {
  CUpti_PCSamplingData* configured = nullptr;
  std::deque<PcSample> pending;
  bool is_stuck = false;  // Every read fails until sampling is disabled.
};

struct Counters {
  std::mutex mutex;
  bool initialised = false;
  // Keyed by context id, which is the device number + 1.
  std::map<uintptr_t, RangeProfiler> ranges;
  std::map<uintptr_t, PmSampler> samples;
  std::map<uintptr_t, PcSampler> pcs;
  std::set<std::string> kernels;
  uint64_t cubin_crc = 0;
  // For each CUpti_Profiler_Host_Object, whether it was given a counter
  // availability image. Such an object rejects PCIe and NVLink metrics.
  std::map<const void*, bool> has_availability;
};
Counters& counters = *new Counters;

// The stall reasons, and how many samples every PC gets for each reason. The
// second reason is a subset of the first, and the last is the total. Their
// CUPTI indices start at kFirstReason.
constexpr std::array<const char*, 4> kReasons = {
    "smsp__pcsamp_warps_issue_stalled_long_scoreboard",
    "smsp__pcsamp_warps_issue_stalled_long_scoreboard_not_issued",
    "smsp__pcsamp_warps_issue_stalled_selected", "smsp__pcsamp_sample_count"};
constexpr std::array<uint32_t, 4> kSamplesPerPc = {3, 2, 1, 4};
constexpr uint32_t kFirstReason = 10;

const char* Chip() {
  const char* chip = std::getenv("NVSIM_CHIP");
  return chip == nullptr ? "GH100" : chip;
}

// NVSIM_REAL_CUPTI, which the build defines, is the path of the real library.
void* LoadRealCupti() {
  const auto folder = std::filesystem::path(NVSIM_REAL_CUPTI).parent_path();
  for (const char* name : {"libnvperf_host.so", "libnvperf_target.so"}) {
    dlopen((folder / name).c_str(), RTLD_NOW);
  }
  return dlopen(NVSIM_REAL_CUPTI, RTLD_NOW | RTLD_LOCAL);
}

template <typename Params>
CUptiResult CallReal(const char* name, Params* params) {
  static void* real = LoadRealCupti();
  return reinterpret_cast<CUptiResult (*)(Params*)>(dlsym(real, name))(params);
}

// Validates the parameter struct of the CUPTI function `name`, and runs `body`
// under the mutex unless a failure is injected.
template <typename Params, typename Body>
CUptiResult Simulate(const char* name, Params* params, size_t size, Body body) {
  size_t given = 0;
  std::memcpy(&given, params, sizeof(given));
  if (given != size || params->pPriv != nullptr) {
    Violation(std::string(name) + " got a struct that was not set up");
  }
  // NVIDIA's samples query the chip name without subscribing, so that is
  // allowed.
  const bool is_chip_query =
      GetTracer() == nullptr &&
      (std::string_view(name) == "cuptiProfilerInitialize" ||
       std::string_view(name) == "cuptiDeviceGetChipName");
  const CUptiResult injected = is_chip_query ? CUPTI_SUCCESS : CheckCall(name);
  if (injected != CUPTI_SUCCESS) return injected;
  const std::scoped_lock lock(counters.mutex);
  if constexpr (std::is_void_v<decltype(body(*params))>) {
    body(*params);
    return CUPTI_SUCCESS;
  } else {
    return body(*params);
  }
}

uintptr_t Id(const void* handle) { return reinterpret_cast<uintptr_t>(handle); }

// Returns the state for `handle`, which the tool must have enabled.
template <typename Map>
auto& Enabled(Map& map, const void* handle) {
  const auto found = map.find(Id(handle));
  if (found == map.end()) Violation("counters were used while not enabled");
  return found->second;
}

// Adds `context` to `map`, and sets the tool's handle `object` to the context
// id. Fails if the context is already enabled.
template <typename Map, typename Object>
CUptiResult EnableIn(Map& map, uintptr_t context, Object*& object) {
  if (!counters.initialised) Violation("the profiler was not initialised");
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  object = reinterpret_cast<Object*>(context);
  return map.try_emplace(context).second ? CUPTI_SUCCESS
                                         : CUPTI_ERROR_INVALID_OPERATION;
}

size_t ImageBytes(size_t capacity) {
  return sizeof(Image) + capacity * sizeof(CounterEntry);
}

void ClearImage(uint8_t* data, size_t size) {
  *reinterpret_cast<Image*>(data) = {
      kImageMagic, (size - sizeof(Image)) / sizeof(CounterEntry), 0};
}

Image& ImageIn(const uint8_t* data) {
  auto& image = *reinterpret_cast<Image*>(const_cast<uint8_t*>(data));
  if (image.magic != kImageMagic) Violation("an image was not initialised");
  return image;
}

CounterEntry& EntryIn(const uint8_t* data, size_t index) {
  if (index >= ImageIn(data).size) Violation("there is no such range");
  return reinterpret_cast<CounterEntry*>(&ImageIn(data) + 1)[index];
}

// Adds an entry to the image at `data`. Returns false if the image is full.
bool Append(const uint8_t* data, const CounterEntry& count) {
  Image& image = ImageIn(data);
  if (image.size == image.capacity) return false;
  EntryIn(data, image.size++) = count;
  return true;
}

// Returns the simulated value of a metric. The value comes from the first entry
// of `values` whose text occurs in the metric's name, and is 0 if no entry
// matches. The numbers are arbitrary, and the tests derive their expected
// values from them.
double ValueOf(const std::string& metric, const CounterEntry& count) {
  const auto has = [&metric](const char* part) {
    return metric.find(part) != std::string::npos;
  };
  const auto setting = [](const char* name, int64_t fallback) {
    return static_cast<double>(GetEnvInt(name, fallback));
  };
  const std::pair<const char*, double> values[] = {
      {"gpu__time_duration", static_cast<double>(count.end - count.start)},
      {"fma_pred_on.sum.peak", 20'000},
      {"op_ffma_pred_on", count.threads},
      {"dram__bytes.sum.peak", 2000},
      {"dram__bytes.sum", count.threads * setting("NVSIM_BYTES", 12)},
      {"cycles_elapsed.avg.per_second", 1e9},
      {"sm__throughput", setting("NVSIM_COMPUTE", 20)},
      {"compute_memory_throughput", setting("NVSIM_MEMORY", 85)},
      {"sm__warps_active", 75},
      {"sysmem_op_read", count.threads},
      {"peer_op_write", count.threads / 2},
      {"sm__cycles_active", 80},
      {"pipe_tensor", 40},
      {"dram__read_throughput", 20},
      {"dram__write_throughput", 10}};
  for (const auto& [part, value] : values) {
    if (has(part)) return count.is_outlier ? 1000 * value : value;
  }
  return 0;
}

// Moves up to `max_pcs` pending PC samples into the tool's buffer.
void FillPcData(PcSampler& pcs, CUpti_PCSamplingData& data, size_t max_pcs) {
  data.totalNumPcs =
      std::min({pcs.pending.size(), data.collectNumPcs, max_pcs});
  for (size_t i = 0; i < data.totalNumPcs; ++i, pcs.pending.pop_front()) {
    CUpti_PCSamplingPCData& out = data.pPcData[i];
    out.cubinCrc = counters.cubin_crc;
    out.pcOffset = pcs.pending.front().offset;
    out.functionName = const_cast<char*>(pcs.pending.front().kernel->c_str());
    out.stallReasonCount = kReasons.size();
    for (uint32_t reason = 0; reason < kReasons.size(); ++reason) {
      out.stallReason[reason] = {kFirstReason + reason, kSamplesPerPc[reason]};
    }
  }
  data.remainingNumPcs = pcs.pending.size();
  data.droppedSamples = GetEnvInt("NVSIM_DROPPED_SAMPLES", 0);
}

}  // namespace

bool CountKernel(const Record& kernel, bool captured) {
  const std::scoped_lock lock(counters.mutex);
  const std::string name = kernel.name.value_or("");
  const auto ranges = counters.ranges.find(kernel.context);
  const bool is_measured =
      ranges != counters.ranges.end() && ranges->second.started;
  if (is_measured) {
    if (captured) Violation("a capture was measured");
    if (name.starts_with("nccl")) Violation("NCCL was measured");
    double threads = 1;
    for (size_t i = 0; i < 3; ++i) threads *= kernel.grid[i] * kernel.block[i];
    ranges->second.counts.push_back({0, kernel.end, threads});
  }
  const auto pcs = counters.pcs.find(kernel.context);
  if (pcs == counters.pcs.end() || captured) return is_measured;
  constexpr uint64_t kInstructionBytes = 16;
  for (int64_t i = 0; i < GetEnvInt("NVSIM_INSTRUCTIONS", 8); ++i) {
    pcs->second.pending.push_back(
        {&*counters.kernels.insert(name).first, i * kInstructionBytes});
  }
  return is_measured;
}

void RegisterCubin(std::string_view cubin) {
  CUpti_GetCubinCrcParams crc = {CUpti_GetCubinCrcParamsSize, cubin.size(),
                                 cubin.data()};
  CallReal("cuptiGetCubinCrc", &crc);
  const std::scoped_lock lock(counters.mutex);
  counters.cubin_crc = crc.cubinCrc;
}

bool CountersAreEnabled(uint32_t context) {
  const std::scoped_lock lock(counters.mutex);
  const auto has = [context](const auto& map) {
    return context == 0 ? !map.empty() : map.contains(context);
  };
  return has(counters.ranges) || has(counters.samples) || has(counters.pcs);
}

}  // namespace nvsim

using namespace nvsim;  // NOLINT(google-build-using-namespace)

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses)
// REAL defines a function that forwards to the real CUPTI. The other macros
// define a simulated function from statements that use its parameters as `p`.
#define REAL(function, Params) \
  CUptiResult function(Params* params) { return CallReal(#function, params); }
#define SIMULATE(function, Params, size, ...)                         \
  CUptiResult function(Params* params) {                              \
    return Simulate(#function, params, size,                          \
                    []([[maybe_unused]] Params& p) { __VA_ARGS__; }); \
  }
#define PROFILER(function, Type, ...)                                          \
  SIMULATE(function, CUpti_##Type##_Params, CUpti_##Type##_Params_STRUCT_SIZE, \
           __VA_ARGS__)
#define PC_SAMPLING(function, Type, ...)                              \
  SIMULATE(cuptiPCSampling##function, CUpti_PCSampling##Type##Params, \
           CUpti_PCSampling##Type##ParamsSize, __VA_ARGS__)
#define HOST(name) \
  REAL(cuptiProfilerHost##name, CUpti_Profiler_Host_##name##_Params)

// clang-format off
REAL(cuptiGetCubinCrc, CUpti_GetCubinCrcParams)
REAL(cuptiGetSassToSourceCorrelation, CUpti_GetSassToSourceCorrelationParams)
HOST(Deinitialize)
HOST(GetBaseMetrics)
HOST(GetConfigImage)
HOST(GetConfigImageSize)
HOST(GetMetricProperties)
HOST(GetNumOfPasses)
HOST(GetSupportedChips)

// The real library cannot parse the simulated counter availability image, so
// the image is hidden from it.
CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params* p) {
  const uint8_t* image = std::exchange(p->pCounterAvailabilityImage, nullptr);
  const CUptiResult result = CallReal(__func__, p);
  p->pCounterAvailabilityImage = image;
  const std::scoped_lock lock(counters.mutex);
  counters.has_availability[p->pHostObject] = image != nullptr;
  return result;
}

CUptiResult cuptiProfilerHostConfigAddMetrics(
    CUpti_Profiler_Host_ConfigAddMetrics_Params* p) {
  const std::scoped_lock lock(counters.mutex);
  for (size_t i = 0;
       counters.has_availability[p->pHostObject] && i < p->numMetrics; ++i) {
    const std::string_view name = p->ppMetricNames[i];
    if (name.starts_with("pcie__") || name.starts_with("nvlrx__")) {
      return CUPTI_ERROR_INVALID_METRIC_NAME;
    }
  }
  return CallReal(__func__, p);
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t* id) {
  *id = Id(context);
  return CheckCall(__func__);
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* id) {
  *id = Id(context) - 1;
  return CheckCall(__func__);
}

PROFILER(cuptiProfilerInitialize, Profiler_Initialize,
  if (!IsInitialised()) Violation("the profiler came before cuInit");
  counters.initialised = true)
PROFILER(cuptiDeviceGetChipName, Device_GetChipName, p.pChipName = Chip())
PROFILER(cuptiProfilerGetCounterAvailability, Profiler_GetCounterAvailability,
  p.counterAvailabilityImageSize = 1)
PROFILER(cuptiProfilerHostEvaluateToGpuValues, Profiler_Host_EvaluateToGpuValues,
  SleepUntil(Now() + GetEnvInt("NVSIM_EVALUATION_NS", 0));
  for (size_t i = 0; i < p.numMetrics; ++i) {
    p.pMetricValues[i] =
        ValueOf(p.ppMetricNames[i], EntryIn(p.pCounterDataImage, p.rangeIndex));
  })

PROFILER(cuptiRangeProfilerEnable, RangeProfiler_Enable,
  return EnableIn(counters.ranges, Id(p.ctx), p.pRangeProfilerObject))
PROFILER(cuptiRangeProfilerDisable, RangeProfiler_Disable,
  if (Enabled(counters.ranges, p.pRangeProfilerObject).started) {
    Violation("ranges were disabled while they ran");
  }
  counters.ranges.erase(Id(p.pRangeProfilerObject)))
PROFILER(cuptiRangeProfilerGetCounterDataSize, RangeProfiler_GetCounterDataSize,
  p.counterDataSize = ImageBytes(p.maxNumOfRanges))
PROFILER(cuptiRangeProfilerCounterDataImageInitialize,
         RangeProfiler_CounterDataImage_Initialize,
  Enabled(counters.ranges, p.pRangeProfilerObject).image = nullptr;
  ClearImage(p.pCounterData, p.counterDataSize))
PROFILER(cuptiRangeProfilerSetConfig, RangeProfiler_SetConfig,
  if (p.configSize == 0 || p.range != CUPTI_AutoRange || p.minNestingLevel < 1 ||
      p.replayMode != CUPTI_KernelReplay) {
    Violation("a configuration that would need the program to be replayed");
  }
  Enabled(counters.ranges, p.pRangeProfilerObject).image = p.pCounterDataImage)
PROFILER(cuptiRangeProfilerStart, RangeProfiler_Start,
  RangeProfiler& state = Enabled(counters.ranges, p.pRangeProfilerObject);
  if (state.image == nullptr || state.started) Violation("ranges were started amiss");
  state.started = true)
PROFILER(cuptiRangeProfilerStop, RangeProfiler_Stop,
  RangeProfiler& state = Enabled(counters.ranges, p.pRangeProfilerObject);
  if (!std::exchange(state.started, false)) Violation("ranges were stopped twice");
  if (state.counts.size() > 1) Violation("another kernel got into a measurement");
  p.isAllPassSubmitted = 1)
PROFILER(cuptiRangeProfilerDecodeData, RangeProfiler_DecodeData,
  RangeProfiler& state = Enabled(counters.ranges, p.pRangeProfilerObject);
  for (const CounterEntry& count : std::exchange(state.counts, {})) Append(state.image, count))
PROFILER(cuptiRangeProfilerGetCounterDataInfo, RangeProfiler_GetCounterDataInfo,
  p.numTotalRanges = ImageIn(p.pCounterDataImage).size)

// An empty availability image means that all counters of the chip are
// available.
PROFILER(cuptiPmSamplingGetCounterAvailability, PmSampling_GetCounterAvailability,
  p.counterAvailabilityImageSize = 0)
PROFILER(cuptiPmSamplingEnable, PmSampling_Enable,
  return EnableIn(counters.samples, p.deviceIndex + 1, p.pPmSamplingObject))
PROFILER(cuptiPmSamplingDisable, PmSampling_Disable,
  const PmSampler& state = Enabled(counters.samples, p.pPmSamplingObject);
  if (state.next != 0 && state.stopped == 0) Violation("sampling was not stopped");
  counters.samples.erase(Id(p.pPmSamplingObject)))
// Rejects metrics that need several passes, and time-based sampling on a GA100.
PROFILER(cuptiPmSamplingSetConfig, PmSampling_SetConfig,
  CUpti_Profiler_Host_GetNumOfPasses_Params passes = {
      CUpti_Profiler_Host_GetNumOfPasses_Params_STRUCT_SIZE, nullptr,
      p.configSize, const_cast<uint8_t*>(p.pConfig)};
  cuptiProfilerHostGetNumOfPasses(&passes);
  Enabled(counters.samples, p.pPmSamplingObject).interval = p.samplingInterval;
  const bool by_time = p.triggerMode == CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL;
  return passes.numOfPasses != 1 || (by_time && Chip() == std::string("GA100"))
             ? CUPTI_ERROR_NOT_SUPPORTED : CUPTI_SUCCESS)
PROFILER(cuptiPmSamplingGetCounterDataSize, PmSampling_GetCounterDataSize,
  p.counterDataSize = ImageBytes(std::min(p.maxSamples, 50U)))
PROFILER(cuptiPmSamplingCounterDataImageInitialize,
         PmSampling_CounterDataImage_Initialize,
  ClearImage(p.pCounterData, p.counterDataSize))
PROFILER(cuptiPmSamplingStart, PmSampling_Start,
  PmSampler& state = Enabled(counters.samples, p.pPmSamplingObject);
  if (state.interval == 0) Violation("sampling was started before its configuration");
  state.next = Now())
PROFILER(cuptiPmSamplingStop, PmSampling_Stop,
  Enabled(counters.samples, p.pPmSamplingObject).stopped = Now())
PROFILER(cuptiPmSamplingDecodeData, PmSampling_DecodeData,
  PmSampler& state = Enabled(counters.samples, p.pPmSamplingObject);
  const uint64_t until = state.stopped != 0 ? state.stopped : Now();
  while (state.next + state.interval <= until &&
         Append(p.pCounterDataImage,
                {state.next, state.next + state.interval, 0, state.is_first})) {
    state.is_first = false;
    state.next += state.interval;
  }
  p.decodeStopReason = state.next + state.interval <= until
                           ? CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL
                           : CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS)
PROFILER(cuptiPmSamplingGetCounterDataInfo, PmSampling_GetCounterDataInfo,
  p.numTotalSamples = ImageIn(p.pCounterDataImage).capacity;
  p.numPopulatedSamples = p.numCompletedSamples = ImageIn(p.pCounterDataImage).size)
PROFILER(cuptiPmSamplingCounterDataGetSampleInfo, PmSampling_CounterData_GetSampleInfo,
  p.startTimestamp = EntryIn(p.pCounterDataImage, p.sampleIndex).start;
  p.endTimestamp = EntryIn(p.pCounterDataImage, p.sampleIndex).end)

PC_SAMPLING(Enable, Enable,
  if (!counters.pcs.try_emplace(Id(p.ctx)).second) Violation("sampled twice"))
PC_SAMPLING(GetNumStallReasons, GetNumStallReasons,
  Enabled(counters.pcs, p.ctx);
  *p.numStallReasons = GetEnvInt("NVSIM_STALL_REASONS", kReasons.size()))
PC_SAMPLING(GetStallReasons, GetStallReasons,
  for (size_t i = 0; i < p.numStallReasons; ++i) {
    p.stallReasonIndex[i] = kFirstReason + i;
    std::strncpy(p.stallReasons[i], kReasons.at(i), CUPTI_STALL_REASON_STRING_SIZE - 1);
  })
// On a GB2xx chip, setting the size of the hardware buffer makes every later
// read fail.
PC_SAMPLING(SetConfigurationAttribute, ConfigurationInfo,
  for (size_t i = 0; i < p.numAttributes; ++i) {
    const auto& [type, status, value] = p.pPCSamplingConfigurationInfo[i];
    if (type == CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE) {
      Enabled(counters.pcs, p.ctx).is_stuck |=
          std::string_view(Chip()).starts_with("GB2");
    }
    if (type != CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER) continue;
    Enabled(counters.pcs, p.ctx).configured = static_cast<CUpti_PCSamplingData*>(
        value.samplingDataBufferData.samplingDataBuffer);
  })
// Returns at most five PCs per call, and keeps the last pending PC until sampling
// is disabled. If NVSIM_WEDGES_ONCE is non-zero, the first read of the process
// makes its sampler stuck.
PC_SAMPLING(GetData, GetData,
  PcSampler& state = Enabled(counters.pcs, p.ctx);
  if (state.configured == nullptr) Violation("samples were fetched without a buffer");
  static bool fails_once = GetEnvInt("NVSIM_WEDGES_ONCE", 0) != 0;
  state.is_stuck |= std::exchange(fails_once, false);
  if (state.is_stuck) {
    state.pending.clear();
    return CUPTI_ERROR_OUT_OF_MEMORY;
  }
  FillPcData(state, *static_cast<CUpti_PCSamplingData*>(p.pcSamplingData),
       std::clamp<size_t>(state.pending.size(), 1, 6) - 1);
  return CUPTI_SUCCESS)
PC_SAMPLING(Disable, Disable,
  PcSampler& state = Enabled(counters.pcs, p.ctx);
  if (state.configured != nullptr) {
    FillPcData(state, *state.configured, 1);
    state.configured->remainingNumPcs += GetEnvInt("NVSIM_DISCARDED_PCS", 0);
  }
  counters.pcs.erase(Id(p.ctx)))
// clang-format on
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses)
