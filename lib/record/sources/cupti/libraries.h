// Finds and loads NVIDIA's driver and CUPTI with dlopen. It needs none of their
// headers, never initializes CUDA, and never unloads a library. LoadApi (api.h)
// builds its function table from the results.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_LIBRARIES_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_LIBRARIES_H_

#include <dlfcn.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace gpuprof::cupti {

inline constexpr char kNoDriver[] =
    "no NVIDIA driver (libcuda.so.1) is installed";

// A loaded shared library.
struct Library {
  // Looks up a symbol. Returns false and sets `function` to null if the library
  // lacks it.
  template <typename Function>
  bool Find(const char* name, Function*& function) const {
    function = reinterpret_cast<Function*>(dlsym(handle, name));
    return function != nullptr;
  }

  void* handle = nullptr;
  std::string path;
  // For the driver, the newest CUDA version that it supports: 12040 is 12.4.
  // For CUPTI, cuptiGetVersion: 18 is 12.1, 28 is 12.9, and 130001 is 13.0.
  uint32_t version = 0;
};

inline constexpr uint32_t kCupti13 = 130000;

// These format Library::version as a CUDA version, such as "12.4".
std::string DriverVersionText(uint32_t version);
std::string CuptiVersionText(uint32_t version);

// Returns NotFound if there is no usable driver, and FailedPrecondition if it
// is too old.
absl::StatusOr<Library> LoadDriver();

// Uses the CUPTI that the process has already loaded, because two copies cannot
// work together. Otherwise loads `path`, or searches if `path` is empty.
// Returns NotFound, or FailedPrecondition if the version is unsupported or
// newer than the driver.
absl::StatusOr<Library> LoadCupti(const Library& driver,
                                  const std::string& path);

// Like LoadCupti, for a machine without a driver. It does not query or check
// CUPTI's version.
absl::StatusOr<Library> LoadCuptiAlone(const std::string& path);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_LIBRARIES_H_
