// What gpuprof does about each function of the CUDA runtime and driver.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_ROLES_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_ROLES_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "gpuprof/options.hpp"

namespace gpuprof::cupti {

// Why gpuprof wants a callback for a call. A call can have several roles.
enum CallRole : uint8_t {
  kLaunchesKernel =
      1,  // In the driver, which every runtime launch goes through.
  kLaunchesGraph = 2,
  kBeginsCapture = 4,
  kEndsCapture = 8,
  kUsesManagedMemory = 16,
  kHasSourceLine = 32,  // Advice points at it, with the option source_lines.
};

// Both take CUPTI's name for the call, such as "cudaLaunchKernel_v7000". They
// go by name because the library may know calls that the headers do not.
uint8_t RolesOfCall(absl::string_view name);
bool IsRecordedCall(absl::string_view name, GpuDetail detail);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_ROLES_H_
