// Implements the option sample_gpu: samples each GPU's hardware counters at a
// fixed interval, with CUPTI's PM (performance monitor) sampling API. The base
// class (sampler.h) decides when Begin, Poll and Release run. `attempt` makes
// CUPTI calls until the first one fails; it and GPUPROF_PARAMS are in
// counter_api.h.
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
  // The size of the GPU's sample buffer, and the most samples decoded from it
  // at once.
  static constexpr size_t kBufferBytes = size_t{64} << 20;
  static constexpr uint32_t kBatchSize = 1024;

  // The sampling state of one device.
  struct Gpu {
    CUcontext context = nullptr;  // The context whose launch started sampling.
    std::unique_ptr<MetricPlan> plan;
    CUpti_PmSampling_Object* sampler = nullptr;
    std::vector<uint8_t> data;  // CUPTI's counter data image.
    bool started = false;
    bool skipped_first = false;
  };

  Chip QueryChip(uint32_t device, Attempt& attempt) {
    Chip chip = {ChipOf(functions(), device, attempt),
                 CUPTI_PROFILER_TYPE_PM_SAMPLING};
    GPUPROF_PARAMS(PmSampling_GetCounterAvailability, available,
                   .deviceIndex = device);
    chip.QueryAvailability(functions().cuptiPmSamplingGetCounterAvailability,
                           available, attempt);
    return chip;
  }

  // Starts sampling the context's device, unless another context already has.
  void Begin(CUcontext context, Attempt& attempt) override {
    const CounterApi& cupti = functions();
    const uint32_t device = DeviceOf(context, attempt);
    const auto [entry, added] = gpus_.try_emplace(device);
    if (!added) return;
    Gpu& gpu = entry->second;
    gpu.context = context;
    const Chip chip = QueryChip(device, attempt);
    gpu.plan = std::make_unique<MetricPlan>(
        cupti, chip, std::vector{common::ActivityMetrics()}, attempt);
    GPUPROF_PARAMS(PmSampling_Enable, enable, .deviceIndex = device);
    if (!attempt(cupti.cuptiPmSamplingEnable, enable)) return;
    gpu.sampler = enable.pPmSamplingObject;
    // GA100 and Turing have no time trigger. They count the interval in system
    // clock cycles, each of about a nanosecond.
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
                   .maxSamples = kBatchSize);
    attempt(cupti.cuptiPmSamplingGetCounterDataSize, size);
    gpu.data.resize(size.counterDataSize);
    ResetImage(gpu, attempt);
    GPUPROF_PARAMS(PmSampling_Start, start, .pPmSamplingObject = gpu.sampler);
    gpu.started = attempt(cupti.cuptiPmSamplingStart, start);
  }

  // Empties the counter data image for the next batch.
  void ResetImage(Gpu& gpu, Attempt& attempt) {
    GPUPROF_PARAMS(PmSampling_CounterDataImage_Initialize, clear,
                   .pPmSamplingObject = gpu.sampler,
                   .counterDataSize = gpu.data.size(),
                   .pCounterData = gpu.data.data());
    attempt(functions().cuptiPmSamplingCounterDataImageInitialize, clear);
  }

  // Decodes and queues one batch of samples. An overflow of the GPU's buffer is
  // reported as missing data, and is not a failure. Returns whether more may be
  // pending.
  bool ReadBatch(uint32_t device, Gpu& gpu, Attempt& attempt) {
    const CounterApi& cupti = functions();
    GPUPROF_PARAMS(PmSampling_DecodeData, decode,
                   .pPmSamplingObject = gpu.sampler,
                   .pCounterDataImage = gpu.data.data(),
                   .counterDataImageSize = gpu.data.size());
    const CUptiResult result = cupti.cuptiPmSamplingDecodeData(&decode);
    if (result == CUPTI_ERROR_OUT_OF_MEMORY || decode.overflow != 0) {
      ReportMissingData(
          "the GPU's buffer of samples overflowed; see --sample-interval");
    } else {
      attempt.Check(result);
    }
    GPUPROF_PARAMS(PmSampling_GetCounterDataInfo, info,
                   .pCounterDataImage = gpu.data.data(),
                   .counterDataImageSize = gpu.data.size());
    attempt(cupti.cuptiPmSamplingGetCounterDataInfo, info);
    for (size_t i = 0; i < info.numCompletedSamples; ++i) {
      // Skips the first sample, which NVIDIA documents as unreliable.
      if (!std::exchange(gpu.skipped_first, true)) continue;
      GPUPROF_PARAMS(PmSampling_CounterData_GetSampleInfo, sample,
                     .pPmSamplingObject = gpu.sampler,
                     .pCounterDataImage = gpu.data.data(),
                     .counterDataImageSize = gpu.data.size(), .sampleIndex = i);
      attempt(cupti.cuptiPmSamplingCounterDataGetSampleInfo, sample);
      MetricValues values = gpu.plan->Evaluate(gpu.data, i, attempt);
      if (!attempt.ok()) return false;
      AddResult(MetricResult{sample.startTimestamp, sample.endTimestamp, device,
                             std::nullopt, std::move(values)});
    }
    ResetImage(gpu, attempt);
    return attempt.ok() && info.numCompletedSamples > 0 &&
           decode.decodeStopReason ==
               CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
  }

  // Samples can arrive faster than they are evaluated. The time limit lets the
  // GPU's buffer overflow in that case, instead of blocking the drain thread
  // (gpuprof's background thread, which writes the trace) forever.
  void Poll(Attempt& attempt) override {
    constexpr int64_t kMaxPollNs = 100'000'000;
    const int64_t deadline_ns = common::NowNs() + kMaxPollNs;
    for (auto& [device, gpu] : gpus_) {
      while (attempt.ok() && ReadBatch(device, gpu, attempt) &&
             common::NowNs() < deadline_ns) {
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
        while (attempt.ok() && ReadBatch(entry->first, gpu, attempt)) {
        }
        if (!attempt.ok()) {
          ReportMissingData("the last samples could not be read");
        }
      }
      GPUPROF_PARAMS(PmSampling_Disable, disable,
                     .pPmSamplingObject = gpu.sampler);
      if (gpu.sampler != nullptr) functions().cuptiPmSamplingDisable(&disable);
      entry = gpus_.erase(entry);
    }
  }

  int64_t interval_ns_;
  std::map<uint32_t, Gpu> gpus_;  // By device id.
};

}  // namespace

std::shared_ptr<Counters> MakeDeviceSampler(const Api& api,
                                            const CounterApi& functions,
                                            const Options& options) {
  return std::make_shared<DeviceSampler>(api, functions,
                                         options.sample_interval.count());
}

}  // namespace gpuprof::cupti
