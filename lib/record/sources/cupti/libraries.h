// Finds and loads NVIDIA's driver and CUPTI. Needs none of their headers, never
// initialises CUDA, and never unloads anything.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_LIBRARIES_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_LIBRARIES_H_

#include <dlfcn.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace gpuprof::cupti {

inline constexpr char kNoDriver[] =
    "no NVIDIA driver (libcuda.so.1) is installed";

struct Library {
  // Sets `function`, to null if the library lacks it.
  template <typename Function>
  bool Find(const char* name, Function*& function) const {
    function = reinterpret_cast<Function*>(dlsym(handle, name));
    return function != nullptr;
  }

  void* handle = nullptr;
  std::string path;
  // Of the driver, the newest CUDA that it runs, as in 12040. Of CUPTI, its own
  // numbering: 18 is 12.1, 28 is 12.9, 130001 is 13.0.
  uint32_t version = 0;
};

inline constexpr uint32_t kCupti13 = 130000;

// As in "12.4".
std::string DriverVersionText(uint32_t version);
std::string CuptiVersionText(uint32_t version);

// Errors: NotFound with no usable driver, FailedPrecondition for an old one.
absl::StatusOr<Library> LoadDriver();

// Prefers the process's own copy, because two cannot work side by side; then
// `path` if given; then a search. Errors: NotFound, or FailedPrecondition if it
// does not suit the driver.
absl::StatusOr<Library> LoadCupti(const Library& driver,
                                  const std::string& path);

// The same without a driver, and so without its version.
absl::StatusOr<Library> LoadCuptiAlone(const std::string& path);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_LIBRARIES_H_
