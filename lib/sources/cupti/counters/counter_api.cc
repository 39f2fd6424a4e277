#include "sources/cupti/counters/counter_api.h"

#include "absl/strings/str_cat.h"

namespace gpuprof::cupti {
namespace {

absl::string_view RemedyFor(CUptiResult result) {
  switch (result) {
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
      return "this user may not read the GPU's counters; run as root or with "
             "CAP_SYS_ADMIN, or load the driver with "
             "NVreg_RestrictProfilingToAdminUsers=0";
    case CUPTI_ERROR_HARDWARE_BUSY:
      return "another tool holds the GPU's counters; if it is DCGM, run dcgmi "
             "profile --pause, and --resume afterwards";
    case CUPTI_ERROR_UNKNOWN:
      return "the GPU's counters cannot be had; if DCGM runs, try dcgmi "
             "profile --pause, and check that this user may profile";
    case CUPTI_ERROR_NOT_SUPPORTED:
      return "this GPU, or the way that it is shared, does not allow it";
    default:
      return "CUPTI refused";
  }
}

}  // namespace

absl::StatusOr<CounterApi> CounterApi::Of(const Library& cupti) {
  CounterApi api;
  const char* lacking = nullptr;
  const auto need = [&](const char* name, auto*& function) {
    if (!cupti.Find(name, function)) lacking = name;
  };
#define FUNCTION(name) need(#name, api.name);
#include "sources/cupti/counters/functions.inc"
#undef FUNCTION
  if (lacking == nullptr) return api;
  return absl::UnavailableError(absl::StrCat(
      "counters need the CUPTI of CUDA 12.6 update 2 or later, and ",
      cupti.path, " lacks ", lacking));
}

bool Attempt::Note(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return ok();
  status_.Update(absl::UnavailableError(absl::StrCat(
      RemedyFor(result), " (CUPTI error ", static_cast<int>(result), ")")));
  return false;
}

std::string ChipOf(const CounterApi& api, uint32_t device, Attempt& attempt) {
  // It is never undone, which could pull CUPTI from under the activity records.
  GPUPROF_PARAMS(Profiler_Initialize, initialise, .pPriv = nullptr);
  attempt(api.cuptiProfilerInitialize, initialise);
  GPUPROF_PARAMS(Device_GetChipName, chip, .deviceIndex = device);
  return attempt(api.cuptiDeviceGetChipName, chip) ? chip.pChipName : "";
}

}  // namespace gpuprof::cupti
