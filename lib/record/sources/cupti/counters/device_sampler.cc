// Samples each GPU's counters over time, for the option sample_gpu.
#include <map>
#include <utility>

#include "common/clock/ticks.h"
#include "record/sources/cupti/counters/sampler.h"

namespace gpuprof::cupti {
namespace {

class DeviceSampler final : public ContextSampler {
 public:
  DeviceSampler(const Api& api, const CounterApi& functions,
                int64_t interval_ns)
      : ContextSampler(api, functions, format::kGpuSampleSource),
        interval_ns_(interval_ns) {}

 private:
  static constexpr size_t kBufferBytes = size_t{64} << 20;
  static constexpr uint32_t kSamplesAtOnce = 1024;

  struct Gpu {
    CUcontext context = nullptr;
    std::unique_ptr<MetricPlan> plan;
    CUpti_PmSampling_Object* sampler = nullptr;
    std::vector<uint8_t> data;
    bool started = false;
    bool read_any = false;
  };

  Chip ChipWithCounters(uint32_t device, Attempt& attempt) {
    Chip chip = {ChipOf(functions(), device, attempt),
                 CUPTI_PROFILER_TYPE_PM_SAMPLING};
    GPUPROF_PARAMS(PmSampling_GetCounterAvailability, available,
                   .deviceIndex = device);
    chip.AskWhatIsAvailable(functions().cuptiPmSamplingGetCounterAvailability,
                            available, attempt);
    return chip;
  }

  void Begin(CUcontext context, Attempt& attempt) override {
    const CounterApi& cupti = functions();
    const uint32_t device = DeviceOf(context, attempt);
    const auto [entry, added] = gpus_.try_emplace(device);
    if (!added) return;
    Gpu& gpu = entry->second;
    gpu.context = context;
    const Chip chip = ChipWithCounters(device, attempt);
    gpu.plan = std::make_unique<MetricPlan>(
        cupti, chip, std::vector{common::ActivityMetrics()}, attempt);
    GPUPROF_PARAMS(PmSampling_Enable, enable, .deviceIndex = device);
    if (!attempt(cupti.cuptiPmSamplingEnable, enable)) return;
    gpu.sampler = enable.pPmSamplingObject;
    // These count the interval in cycles, of about a nanosecond.
    const bool by_cycles =
        chip.name == "GA100" || absl::StartsWith(chip.name, "TU");
    GPUPROF_PARAMS(
        PmSampling_SetConfig, config, .pPmSamplingObject = gpu.sampler,
        .configSize = gpu.plan->image().size(),
        .pConfig = gpu.plan->image().data(), .hardwareBufferSize = kBufferBytes,
        .samplingInterval = static_cast<uint64_t>(interval_ns_),
        .triggerMode = by_cycles
                           ? CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL
                           : CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL);
    attempt(cupti.cuptiPmSamplingSetConfig, config);
    std::vector<const char*> names = gpu.plan->Names();
    GPUPROF_PARAMS(PmSampling_GetCounterDataSize, size,
                   .pPmSamplingObject = gpu.sampler,
                   .pMetricNames = names.data(), .numMetrics = names.size(),
                   .maxSamples = kSamplesAtOnce);
    attempt(cupti.cuptiPmSamplingGetCounterDataSize, size);
    gpu.data.resize(size.counterDataSize);
    Clear(gpu, attempt);
    GPUPROF_PARAMS(PmSampling_Start, start, .pPmSamplingObject = gpu.sampler);
    gpu.started = attempt(cupti.cuptiPmSamplingStart, start);
  }

  void Clear(Gpu& gpu, Attempt& attempt) {
    GPUPROF_PARAMS(PmSampling_CounterDataImage_Initialize, clear,
                   .pPmSamplingObject = gpu.sampler,
                   .counterDataSize = gpu.data.size(),
                   .pCounterData = gpu.data.data());
    attempt(functions().cuptiPmSamplingCounterDataImageInitialize, clear);
  }

  // Returns whether there may be more.
  bool ReadSome(uint32_t device, Gpu& gpu, Attempt& attempt) {
    const CounterApi& cupti = functions();
    GPUPROF_PARAMS(PmSampling_DecodeData, decode,
                   .pPmSamplingObject = gpu.sampler,
                   .pCounterDataImage = gpu.data.data(),
                   .counterDataImageSize = gpu.data.size());
    const CUptiResult result = cupti.cuptiPmSamplingDecodeData(&decode);
    if (result == CUPTI_ERROR_OUT_OF_MEMORY || decode.overflow != 0) {
      NoteGap("the GPU's buffer of samples overflowed; see --sample-interval");
    } else {
      attempt.Note(result);
    }
    GPUPROF_PARAMS(PmSampling_GetCounterDataInfo, info,
                   .pCounterDataImage = gpu.data.data(),
                   .counterDataImageSize = gpu.data.size());
    attempt(cupti.cuptiPmSamplingGetCounterDataInfo, info);
    for (size_t i = 0; i < info.numCompletedSamples; ++i) {
      // NVIDIA warns that the first may hold wild values.
      if (!std::exchange(gpu.read_any, true)) continue;
      GPUPROF_PARAMS(PmSampling_CounterData_GetSampleInfo, sample,
                     .pPmSamplingObject = gpu.sampler,
                     .pCounterDataImage = gpu.data.data(),
                     .counterDataImageSize = gpu.data.size(), .sampleIndex = i);
      attempt(cupti.cuptiPmSamplingCounterDataGetSampleInfo, sample);
      MetricValues values = gpu.plan->Evaluate(gpu.data, i, attempt);
      if (!attempt.ok()) return false;
      Keep(Measured{sample.startTimestamp, sample.endTimestamp, device,
                    std::nullopt, std::move(values)});
    }
    Clear(gpu, attempt);
    return attempt.ok() && info.numCompletedSamples > 0 &&
           decode.decodeStopReason ==
               CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
  }

  // Samples can come faster than they are evaluated. The GPU's buffer must then
  // overflow, rather than keep the drain thread here for good.
  void Poll(Attempt& attempt) override {
    constexpr int64_t kLongestPollNs = 100'000'000;
    const int64_t until_ns = common::NowNs() + kLongestPollNs;
    for (auto& [device, gpu] : gpus_) {
      while (attempt.ok() && ReadSome(device, gpu, attempt) &&
             common::NowNs() < until_ns) {
      }
    }
  }

  void Release(CUcontext context) override {
    for (auto entry = gpus_.begin(); entry != gpus_.end();) {
      Gpu& gpu = entry->second;
      if (context != nullptr && gpu.context != context) {
        ++entry;
        continue;
      }
      if (gpu.started) {
        Attempt attempt;
        GPUPROF_PARAMS(PmSampling_Stop, stop, .pPmSamplingObject = gpu.sampler);
        attempt(functions().cuptiPmSamplingStop, stop);
        while (attempt.ok() && ReadSome(entry->first, gpu, attempt)) {
        }
        if (!attempt.ok()) NoteGap("the last samples could not be read");
      }
      GPUPROF_PARAMS(PmSampling_Disable, disable,
                     .pPmSamplingObject = gpu.sampler);
      if (gpu.sampler != nullptr) functions().cuptiPmSamplingDisable(&disable);
      entry = gpus_.erase(entry);
    }
  }

  int64_t interval_ns_;
  std::map<uint32_t, Gpu> gpus_;
};

}  // namespace

std::shared_ptr<Counters> MakeDeviceSampler(const Api& api,
                                            const CounterApi& functions,
                                            const Options& options) {
  return std::make_shared<DeviceSampler>(api, functions,
                                         options.sample_interval.count());
}

}  // namespace gpuprof::cupti
