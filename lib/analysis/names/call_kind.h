// What a CUDA, HIP or OpenCL function does to the thread that calls it.
#ifndef GPUPROF_LIB_ANALYSIS_NAMES_CALL_KIND_H_
#define GPUPROF_LIB_ANALYSIS_NAMES_CALL_KIND_H_

#include <cstdint>

#include "absl/strings/string_view.h"

namespace gpuprof::analysis {

enum class CallKind : uint8_t {
  kOther,
  kSync,       // Waits for a device or a stream, through the runtime.
  kOtherSync,  // Waits for an event, or through the driver.
  kBlockingCopy,
  kAsyncCopy,
  kOpenClCopy,  // Whether it blocks is an argument.
  kBlockingMemset,
  kOtherCopy,  // Or a memset of the driver.
  kAllocate,   // Not from a pool.
  kFree,
  kGraphLaunch,
  kLoadCode,  // Loads or compiles kernels.
};

CallKind KindOfCall(absl::string_view name);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_NAMES_CALL_KIND_H_
