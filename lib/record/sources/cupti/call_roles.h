// Classifies the functions of the CUDA runtime and driver by name: which ones
// need a CUPTI callback, and which ones are recorded at each level of detail.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_ROLES_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_ROLES_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "gpuprof/options.hpp"

namespace gpuprof::cupti {

// Bit flags for why an API function needs a callback. A function can have
// several roles.
enum CallRole : uint8_t {
  // Only driver functions, because every runtime launch goes through one.
  kLaunchesKernel = 1,
  kLaunchesGraph = 2,
  kBeginsCapture = 4,
  kEndsCapture = 8,
  kUsesManagedMemory = 16,
  // A synchronization, copy, memset, allocation or free. With the option
  // source_lines its call stack is captured, so that `gpuprof advise` can show
  // where the call was made.
  kNeedsCallStack = 32,
};

// Both functions take CUPTI's name for the call, such as
// "cudaLaunchKernel_v7000". They use names, not ids, because the loaded CUPTI
// may know functions that the headers do not. RolesOfCall returns CallRole
// flags. IsRecordedCall is true for no call at the detail kKernels, for
// launches and calls that can take long at kStandard, and for all but a few
// frequent queries at kFull.
uint8_t RolesOfCall(absl::string_view name);
bool IsRecordedCall(absl::string_view name, GpuDetail detail);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_ROLES_H_
