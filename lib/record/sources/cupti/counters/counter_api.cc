// Looks up CUPTI's hardware counter functions (listed in functions.inc) in the
// loaded CUPTI, and loads the libnvperf libraries that they need. Also has two
// helpers for their callers: the check of a call's result, and the query of a
// GPU's chip name.
#include "record/sources/cupti/counters/counter_api.h"

#include <dlfcn.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "record/sources/cupti/error_messages.h"

namespace gpuprof::cupti {
namespace {

// CUPTI loads these libraries by name alone, which fails if they are in a wheel
// or toolkit outside the loader's search path. So they are loaded first from
// CUPTI's directory.
void PreloadPerfLibraries(const Library& cupti) {
  const auto dir = std::filesystem::path(cupti.path).parent_path();
  for (const char* name : {"libnvperf_host.so", "libnvperf_target.so"}) {
    if (dlopen((dir / name).c_str(), RTLD_NOW) == nullptr) dlerror();
  }
}

}  // namespace

absl::StatusOr<CounterApi> CounterApi::Of(const Library& cupti) {
  CounterApi api;
  const char* missing = nullptr;
  const auto require = [&](const char* name, auto*& function) {
    if (!cupti.Find(name, function)) missing = name;
  };
#define FUNCTION(name) require(#name, api.name);
#include "record/sources/cupti/counters/functions.inc"
#undef FUNCTION
  if (missing == nullptr) {
    PreloadPerfLibraries(cupti);
    return api;
  }
  return absl::UnavailableError(absl::StrCat(
      "counters need the CUPTI of CUDA 12.6 update 2 or later, and ",
      cupti.path, " lacks ", missing));
}

bool Attempt::Check(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return ok();
  status_.Update(absl::UnavailableError(ExplainCounterError(result)));
  return false;
}

std::string ChipOf(const CounterApi& api, uint32_t device, Attempt& attempt) {
  // cuptiProfilerDeInitialize is never called, because it could shut CUPTI down
  // while activity records are still being collected.
  GPUPROF_PARAMS(Profiler_Initialize, initialize, .pPriv = nullptr);
  attempt(api.cuptiProfilerInitialize, initialize);
  GPUPROF_PARAMS(Device_GetChipName, chip, .deviceIndex = device);
  attempt(api.cuptiDeviceGetChipName, chip);
  return std::string(absl::NullSafeStringView(chip.pChipName));
}

}  // namespace gpuprof::cupti
