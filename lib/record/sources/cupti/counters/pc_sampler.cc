// Implements the option sample_pc: samples the program counter (PC) and stall
// reason of warps with CUPTI's PC sampling API, and sums the samples by kernel,
// source line and reason. The base class (sampler.h) decides when Begin, Poll
// and Release run. `attempt` makes CUPTI calls until the first one fails; see
// counter_api.h.
#include <array>
#include <list>
#include <map>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "record/sources/cupti/counters/cubin_lines.h"
#include "record/sources/cupti/counters/sampler.h"

namespace gpuprof::cupti {
namespace {

// Owns the arrays behind a CUpti_PCSamplingData, which CUPTI fills.
class PcBuffer {
 public:
  explicit PcBuffer(size_t reasons) : stalls_(kMaxPcs * reasons) {
    for (size_t i = 0; i < kMaxPcs; ++i) {
      pcs_[i].size = sizeof(CUpti_PCSamplingPCData);
      pcs_[i].stallReason = stalls_.data() + i * reasons;
    }
  }

  CUpti_PCSamplingData& data() { return data_; }

 private:
  static constexpr size_t kMaxPcs = 4096;

  std::vector<CUpti_PCSamplingStallReason> stalls_;
  std::vector<CUpti_PCSamplingPCData> pcs_ =
      std::vector<CUpti_PCSamplingPCData>(kMaxPcs);
  CUpti_PCSamplingData data_ = {.size = sizeof(CUpti_PCSamplingData),
                                .collectNumPcs = kMaxPcs,
                                .pPcData = pcs_.data()};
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
  static constexpr size_t kHardwareBufferBytes = size_t{128} << 20;

  // The sampling state of one context.
  struct Session {
    CUcontext context = nullptr;
    uint32_t device = 0;
    std::map<uint32_t, std::string> reasons;  // Stall reasons by index.
    // CUPTI keeps a pointer to `configured`, and leaves the last samples there
    // when sampling is disabled. `fetched` is for cuptiPCSamplingGetData.
    std::unique_ptr<PcBuffer> configured;
    std::unique_ptr<PcBuffer> fetched;
    // Set when a read overflowed and returned no data. All later reads would do
    // the same, until sampling is disabled and enabled again.
    bool needs_restart = false;
  };

  // Fills `session.reasons`. Returns CUPTI's total number of stall reasons,
  // including those that are left out of the map: the "_not_issued" variant of
  // each reason, whose samples the plain reason includes, and totals such as
  // the sample count.
  size_t ReadStallReasons(Session& session, Attempt& attempt) {
    size_t count = 0;
    CUpti_PCSamplingGetNumStallReasonsParams number = {
        .size = CUpti_PCSamplingGetNumStallReasonsParamsSize,
        .ctx = session.context,
        .numStallReasons = &count};
    attempt(functions().cuptiPCSamplingGetNumStallReasons, number);
    if (count == 0) {
      attempt.Check(
          absl::UnavailableError("this CUPTI reports no stall reasons; try the "
                                 "CUPTI of the driver's CUDA version"));
    }
    std::vector<uint32_t> indices(count);
    std::vector<std::array<char, CUPTI_STALL_REASON_STRING_SIZE>> texts(count);
    std::vector<char*> names(count);
    for (size_t i = 0; i < count; ++i) names[i] = texts[i].data();
    CUpti_PCSamplingGetStallReasonsParams reasons = {
        .size = CUpti_PCSamplingGetStallReasonsParamsSize,
        .ctx = session.context,
        .numStallReasons = count,
        .stallReasonIndex = indices.data(),
        .stallReasons = names.data()};
    attempt(functions().cuptiPCSamplingGetStallReasons, reasons);
    for (size_t i = 0; i < count; ++i) {
      absl::string_view name = names[i];
      if (absl::ConsumePrefix(&name, "smsp__pcsamp_warps_issue_stalled_") &&
          !absl::EndsWith(name, "_not_issued")) {
        session.reasons[indices[i]] = std::string(name);
      }
    }
    return count;
  }

  // Starts sampling the context, unless a context on its GPU is already
  // sampled.
  void Begin(CUcontext context, Attempt& attempt) override {
    const uint32_t device = DeviceOf(context, attempt);
    for (const Session& running : sessions_) {
      if (running.device != device) continue;
      if (running.context != context) {
        ReportMissingData("only one context of a GPU is sampled");
      }
      return;
    }
    CUpti_PCSamplingEnableParams enable = {
        .size = CUpti_PCSamplingEnableParamsSize, .ctx = context};
    if (!attempt(functions().cuptiPCSamplingEnable, enable)) return;
    Session& session = sessions_.emplace_back();
    session.context = context;
    session.device = device;
    const size_t reasons = ReadStallReasons(session, attempt);
    session.configured = std::make_unique<PcBuffer>(reasons);
    std::array<CUpti_PCSamplingConfigurationInfo, 2> settings = {};
    settings[0].attributeType =
        CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER;
    settings[0].attributeData.samplingDataBufferData = {
        &session.configured->data()};
    settings[1].attributeType =
        CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE;
    settings[1].attributeData.hardwareBufferSizeData = {kHardwareBufferBytes};
    // On sm_120 and sm_121 (the GB2xx chips), setting the hardware buffer size
    // makes every read fail, so the second setting is left out.
    const bool keeps_default_size =
        absl::StartsWith(ChipOf(functions(), device, attempt), "GB2");
    CUpti_PCSamplingConfigurationInfoParams config = {
        .size = CUpti_PCSamplingConfigurationInfoParamsSize,
        .ctx = context,
        .numAttributes = keeps_default_size ? 1 : settings.size(),
        .pPCSamplingConfigurationInfo = settings.data()};
    if (attempt(functions().cuptiPCSamplingSetConfigurationAttribute, config)) {
      session.fetched = std::make_unique<PcBuffer>(reasons);
    }
  }

  // Sums the samples in `data` and queues the results. The function names are
  // not freed, because CUPTI returns the same pointers again.
  void AddSamples(const Session& session, const CUpti_PCSamplingData& data) {
    if (data.droppedSamples != 0 || data.hardwareBufferFull != 0) {
      ReportMissingData("the GPU dropped samples, so the counts are too low");
    }
    std::map<std::tuple<std::string, std::string, std::string>, uint64_t> sums;
    for (const CUpti_PCSamplingPCData& pc :
         absl::MakeConstSpan(data.pPcData, data.totalNumPcs)) {
      const char* kernel = KernelName(pc.functionName);
      const std::string& line = lines_.LineOf(pc.cubinCrc, kernel, pc.pcOffset);
      for (const CUpti_PCSamplingStallReason& stall :
           absl::MakeConstSpan(pc.stallReason, pc.stallReasonCount)) {
        const auto reason =
            session.reasons.find(stall.pcSamplingStallReasonIndex);
        if (reason == session.reasons.end() || stall.samples == 0) continue;
        sums[{kernel, line, reason->second}] += stall.samples;
      }
    }
    const uint64_t now = CuptiTimestamp();
    for (const auto& [key, samples] : sums) {
      const auto& [kernel, line, reason] = key;
      AddResult(
          StallResult{now, session.device, kernel, line, reason, samples});
    }
  }

  // Reads and queues all the samples that CUPTI has for the session.
  // CUPTI_ERROR_OUT_OF_MEMORY is treated as an overflow of the hardware buffer:
  // reported as missing data, not as a failure.
  void Fetch(Session& session, Attempt& attempt) {
    if (session.fetched == nullptr) return;
    CUpti_PCSamplingData& data = session.fetched->data();
    CUpti_PCSamplingGetDataParams fetch = {
        .size = CUpti_PCSamplingGetDataParamsSize,
        .ctx = session.context,
        .pcSamplingData = &data};
    for (bool more = true; more && attempt.ok();) {
      data.totalNumPcs = data.remainingNumPcs = 0;
      const CUptiResult result = functions().cuptiPCSamplingGetData(&fetch);
      if (result == CUPTI_ERROR_OUT_OF_MEMORY) data.hardwareBufferFull = 1;
      if (data.hardwareBufferFull != 0 && data.totalNumPcs == 0) {
        session.needs_restart = true;
      }
      if (data.hardwareBufferFull != 0 || attempt.Check(result)) {
        AddSamples(session, data);
      }
      data.hardwareBufferFull = 0;
      more = data.totalNumPcs > 0 && data.remainingNumPcs > 0;
    }
  }

  void Poll(Attempt& attempt) override {
    std::vector<CUcontext> to_restart;
    for (Session& session : sessions_) {
      Fetch(session, attempt);
      if (session.needs_restart) to_restart.push_back(session.context);
    }
    for (CUcontext context : to_restart) {
      Release(context);
      Begin(context, attempt);
    }
  }

  void Release(CUcontext context) override {
    sessions_.remove_if([&](Session& session) {
      if (context != nullptr && session.context != context) return false;
      Attempt attempt;
      Fetch(session, attempt);
      CUpti_PCSamplingDisableParams disable = {
          .size = CUpti_PCSamplingDisableParamsSize, .ctx = session.context};
      if (attempt.Check(functions().cuptiPCSamplingDisable(&disable))) {
        const CUpti_PCSamplingData& last = session.configured->data();
        AddSamples(session, last);
        if (last.remainingNumPcs != 0) {
          ReportMissingData(
              "CUPTI dropped samples at the end, so the counts are too low");
        }
      } else {
        ReportMissingData("the last samples could not be read");
        std::ignore = session.configured.release();  // CUPTI may still use it.
      }
      return true;
    });
  }

  CubinLines lines_;
  std::list<Session> sessions_;
};

}  // namespace

std::shared_ptr<Counters> MakePcSampler(const Api& api,
                                        const CounterApi& functions) {
  return std::make_shared<PcSampler>(api, functions);
}

}  // namespace gpuprof::cupti
