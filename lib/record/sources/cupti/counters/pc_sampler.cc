// Samples where the warps are and what they wait for, for the option sample_pc.
#include <array>
#include <list>
#include <map>
#include <tuple>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "record/sources/cupti/counters/cubin_lines.h"
#include "record/sources/cupti/counters/metric_plan.h"
#include "record/sources/cupti/counters/sampler.h"

namespace gpuprof::cupti {
namespace {

// Memory for CUPTI to fill.
class PcBuffer {
 public:
  explicit PcBuffer(size_t reasons) : stalls_(kPlaces * reasons) {
    for (size_t i = 0; i < kPlaces; ++i) {
      places_[i].size = sizeof(CUpti_PCSamplingPCData);
      places_[i].stallReason = stalls_.data() + i * reasons;
    }
  }

  CUpti_PCSamplingData& data() { return data_; }

 private:
  static constexpr size_t kPlaces = 4096;

  std::vector<CUpti_PCSamplingStallReason> stalls_;
  std::vector<CUpti_PCSamplingPCData> places_ =
      std::vector<CUpti_PCSamplingPCData>(kPlaces);
  CUpti_PCSamplingData data_ = {.size = sizeof(CUpti_PCSamplingData),
                                .collectNumPcs = kPlaces,
                                .pPcData = places_.data()};
};

class PcSampler final : public ContextSampler {
 public:
  PcSampler(const Api& api, const CounterApi& cupti)
      : ContextSampler(api, cupti, format::kPcSampleSource),
        lines_(functions()) {}

  void OnResource(CUpti_CallbackId id,
                  const CUpti_ResourceData& resource) override {
    if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED && !ended()) {
      const auto* loaded = static_cast<const CUpti_ModuleResourceData*>(
          resource.resourceDescriptor);
      if (loaded != nullptr && loaded->pCubin != nullptr) {
        lines_.Add({loaded->pCubin, loaded->cubinSize});
      }
    }
    ContextSampler::OnResource(id, resource);
  }

 private:
  static constexpr size_t kHardwareBytes = size_t{128} << 20;

  struct Sampling {
    CUcontext context = nullptr;
    uint32_t device = 0;
    std::map<uint32_t, std::string> reasons;
    // CUPTI keeps the first, and leaves the last samples there.
    std::unique_ptr<PcBuffer> configured;
    std::unique_ptr<PcBuffer> fetched;
    // A read failed and gave nothing. All later ones would, until sampling is
    // disabled and enabled again.
    bool is_wedged = false;
  };

  // Returns how many there are, with those that repeat or sum the others.
  size_t ReadReasons(Sampling& sampling, Attempt& attempt) {
    size_t count = 0;
    CUpti_PCSamplingGetNumStallReasonsParams number = {
        .size = CUpti_PCSamplingGetNumStallReasonsParamsSize,
        .ctx = sampling.context,
        .numStallReasons = &count};
    attempt(functions().cuptiPCSamplingGetNumStallReasons, number);
    if (count == 0) {
      attempt.Note(
          absl::UnavailableError("this CUPTI can sample no stalls here; try "
                                 "that of the driver's CUDA"));
    }
    std::vector<uint32_t> indices(count);
    std::vector<std::array<char, CUPTI_STALL_REASON_STRING_SIZE>> texts(count);
    std::vector<char*> names(count);
    for (size_t i = 0; i < count; ++i) names[i] = texts[i].data();
    CUpti_PCSamplingGetStallReasonsParams reasons = {
        .size = CUpti_PCSamplingGetStallReasonsParamsSize,
        .ctx = sampling.context,
        .numStallReasons = count,
        .stallReasonIndex = indices.data(),
        .stallReasons = names.data()};
    attempt(functions().cuptiPCSamplingGetStallReasons, reasons);
    for (size_t i = 0; i < count; ++i) {
      absl::string_view name = names[i];
      if (absl::ConsumePrefix(&name, "smsp__pcsamp_warps_issue_stalled_") &&
          !absl::EndsWith(name, "_not_issued")) {
        sampling.reasons[indices[i]] = std::string(name);
      }
    }
    return count;
  }

  void Begin(CUcontext context, Attempt& attempt) override {
    const uint32_t device = DeviceOf(context, attempt);
    for (const Sampling& running : samplings_) {
      if (running.device != device) continue;
      if (running.context != context) {
        NoteGap("only one context of a GPU is sampled");
      }
      return;
    }
    CUpti_PCSamplingEnableParams enable = {
        .size = CUpti_PCSamplingEnableParamsSize, .ctx = context};
    if (!attempt(functions().cuptiPCSamplingEnable, enable)) return;
    Sampling& sampling = samplings_.emplace_back();
    sampling.context = context;
    sampling.device = device;
    const size_t reasons = ReadReasons(sampling, attempt);
    sampling.configured = std::make_unique<PcBuffer>(reasons);
    std::array<CUpti_PCSamplingConfigurationInfo, 2> settings = {};
    settings[0].attributeType =
        CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER;
    settings[0].attributeData.samplingDataBufferData = {
        &sampling.configured->data()};
    settings[1].attributeType =
        CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE;
    settings[1].attributeData.hardwareBufferSizeData = {kHardwareBytes};
    // On sm_120 and sm_121, setting that size makes every read fail.
    const bool keeps_default_size =
        absl::StartsWith(ChipOf(functions(), device, attempt), "GB2");
    CUpti_PCSamplingConfigurationInfoParams config = {
        .size = CUpti_PCSamplingConfigurationInfoParamsSize,
        .ctx = context,
        .numAttributes = keeps_default_size ? 1 : settings.size(),
        .pPCSamplingConfigurationInfo = settings.data()};
    if (attempt(functions().cuptiPCSamplingSetConfigurationAttribute, config)) {
      sampling.fetched = std::make_unique<PcBuffer>(reasons);
    }
  }

  // The functions' names are left to CUPTI, which hands them out again.
  void Take(const Sampling& sampling, const CUpti_PCSamplingData& data) {
    if (data.droppedSamples != 0 || data.hardwareBufferFull != 0) {
      NoteGap("the GPU dropped samples, so the counts are too low");
    }
    std::map<std::tuple<std::string, std::string, std::string>, uint64_t> sums;
    for (const CUpti_PCSamplingPCData& place :
         absl::MakeConstSpan(data.pPcData, data.totalNumPcs)) {
      const char* kernel = KernelName(place.functionName);
      const std::string& line =
          lines_.LineOf(place.cubinCrc, kernel, place.pcOffset);
      for (const CUpti_PCSamplingStallReason& stall :
           absl::MakeConstSpan(place.stallReason, place.stallReasonCount)) {
        const auto reason =
            sampling.reasons.find(stall.pcSamplingStallReasonIndex);
        if (reason == sampling.reasons.end() || stall.samples == 0) continue;
        sums[{kernel, line, reason->second}] += stall.samples;
      }
    }
    const uint64_t now = Now();
    for (const auto& [key, samples] : sums) {
      const auto& [kernel, line, reason] = key;
      Keep(Stalled{now, sampling.device, kernel, line, reason, samples});
    }
  }

  void Fetch(Sampling& sampling, Attempt& attempt) {
    if (sampling.fetched == nullptr) return;
    CUpti_PCSamplingData& data = sampling.fetched->data();
    CUpti_PCSamplingGetDataParams fetch = {
        .size = CUpti_PCSamplingGetDataParamsSize,
        .ctx = sampling.context,
        .pcSamplingData = &data};
    for (bool more = true; more && attempt.ok();) {
      data.totalNumPcs = data.remainingNumPcs = 0;
      const CUptiResult result = functions().cuptiPCSamplingGetData(&fetch);
      if (result == CUPTI_ERROR_OUT_OF_MEMORY) data.hardwareBufferFull = 1;
      if (data.hardwareBufferFull != 0 && data.totalNumPcs == 0) {
        sampling.is_wedged = true;
      }
      if (data.hardwareBufferFull != 0 || attempt.Note(result)) {
        Take(sampling, data);
      }
      data.hardwareBufferFull = 0;
      more = data.totalNumPcs > 0 && data.remainingNumPcs > 0;
    }
  }

  void Poll(Attempt& attempt) override {
    std::vector<CUcontext> wedged;
    for (Sampling& sampling : samplings_) {
      Fetch(sampling, attempt);
      if (sampling.is_wedged) wedged.push_back(sampling.context);
    }
    for (CUcontext context : wedged) {
      Release(context);
      Begin(context, attempt);
    }
  }

  void Release(CUcontext context) override {
    samplings_.remove_if([&](Sampling& sampling) {
      if (context != nullptr && sampling.context != context) return false;
      Attempt attempt;
      Fetch(sampling, attempt);
      CUpti_PCSamplingDisableParams disable = {
          .size = CUpti_PCSamplingDisableParamsSize, .ctx = sampling.context};
      if (attempt.Note(functions().cuptiPCSamplingDisable(&disable))) {
        const CUpti_PCSamplingData& last = sampling.configured->data();
        Take(sampling, last);
        if (last.remainingNumPcs != 0) {
          NoteGap(
              "CUPTI dropped samples at the end, so the counts are too low");
        }
      } else {
        NoteGap("the last samples could not be read");
        std::ignore = sampling.configured.release();  // CUPTI may still use it.
      }
      return true;
    });
  }

  CubinLines lines_;
  std::list<Sampling> samplings_;
};

}  // namespace

std::shared_ptr<Counters> MakePcSampler(const Api& api,
                                        const CounterApi& functions) {
  return std::make_shared<PcSampler>(api, functions);
}

}  // namespace gpuprof::cupti
