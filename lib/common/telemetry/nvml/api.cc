// Loads NVIDIA's management library (NVML) with dlopen, looks up the functions
// that gpuprof uses, and initializes the library.
#include "common/telemetry/nvml/api.h"

#include <dlfcn.h>

#include "absl/strings/str_cat.h"

namespace gpuprof::telemetry {

absl::StatusOr<Nvml> Nvml::Load() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return absl::NotFoundError(
        "there is no libnvidia-ml.so.1, which comes with NVIDIA's driver");
  }
  Nvml nvml;
  const auto find = [library](const char* name, auto& function) {
    function.pointer =
        reinterpret_cast<decltype(function.pointer)>(dlsym(library, name));
  };
#define GPUPROF_FIND(name) find("nvml" #name, nvml.name);
  GPUPROF_NVML_FUNCTIONS(GPUPROF_FIND)
#undef GPUPROF_FIND
  nvml.error_string = reinterpret_cast<decltype(error_string)>(
      dlsym(library, "nvmlErrorString"));
  switch (const nvmlReturn_t result = nvml.Init_v2()) {
    case NVML_SUCCESS:
      return nvml;
    case NVML_ERROR_DRIVER_NOT_LOADED:
      return absl::NotFoundError("NVIDIA's driver is not loaded");
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
      return absl::UnavailableError(
          "NVML and the driver are of different versions, as after an update "
          "without a restart");
    default:
      return nvml.MakeError("NVML does not start", result);
  }
}

absl::Status Nvml::MakeError(absl::string_view what,
                             nvmlReturn_t result) const {
  return absl::UnavailableError(
      error_string == nullptr ? absl::StrCat(what, ": error ", result)
                              : absl::StrCat(what, ": ", error_string(result)));
}

}  // namespace gpuprof::telemetry
