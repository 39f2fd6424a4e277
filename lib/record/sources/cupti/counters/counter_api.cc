#include "record/sources/cupti/counters/counter_api.h"

#include <dlfcn.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "record/sources/cupti/results.h"

namespace gpuprof::cupti {
namespace {

// CUPTI asks the loader for these by name alone, which does not find those in
// a wheel or in a toolkit that is off its path.
void LoadLibrariesBeside(const Library& cupti) {
  const auto folder = std::filesystem::path(cupti.path).parent_path();
  for (const char* name : {"libnvperf_host.so", "libnvperf_target.so"}) {
    if (dlopen((folder / name).c_str(), RTLD_NOW) == nullptr) dlerror();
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
#include "record/sources/cupti/counters/functions.inc"
#undef FUNCTION
  if (lacking == nullptr) {
    LoadLibrariesBeside(cupti);
    return api;
  }
  return absl::UnavailableError(absl::StrCat(
      "counters need the CUPTI of CUDA 12.6 update 2 or later, and ",
      cupti.path, " lacks ", lacking));
}

bool Attempt::Note(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return ok();
  status_.Update(absl::UnavailableError(ExplainForCounters(result)));
  return false;
}

std::string ChipOf(const CounterApi& api, uint32_t device, Attempt& attempt) {
  // It is never undone, which could pull CUPTI from under the activity records.
  GPUPROF_PARAMS(Profiler_Initialize, initialise, .pPriv = nullptr);
  attempt(api.cuptiProfilerInitialize, initialise);
  GPUPROF_PARAMS(Device_GetChipName, chip, .deviceIndex = device);
  attempt(api.cuptiDeviceGetChipName, chip);
  return std::string(absl::NullSafeStringView(chip.pChipName));
}

}  // namespace gpuprof::cupti
