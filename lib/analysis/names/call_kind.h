// Classifies CUDA, HIP and OpenCL functions by how they can block the calling
// thread.
#ifndef GPUPROF_LIB_ANALYSIS_NAMES_CALL_KIND_H_
#define GPUPROF_LIB_ANALYSIS_NAMES_CALL_KIND_H_

#include <cstdint>

#include "absl/strings/string_view.h"

namespace gpuprof::analysis {

enum class CallKind : uint8_t {
  kOther,
  kSync,          // cudaDeviceSynchronize, cudaStreamSynchronize, clFinish.
  kOtherSync,     // Other synchronization: on an event, or by the driver API.
  kBlockingCopy,  // cudaMemcpy and its relatives without "Async".
  kAsyncCopy,
  kOpenClCopy,      // An argument decides whether it blocks.
  kBlockingMemset,  // A synchronous memset of the runtime API.
  kOtherCopy,       // An OpenCL map, or a synchronous memset of the driver API.
  kAllocate,        // Excludes stream-ordered allocation from a pool.
  kFree,
  kGraphLaunch,
  kLoadCode,  // Loads or compiles kernels.
};

// Classifies a function by its name, such as "cudaMemcpyAsync".
CallKind KindOfCall(absl::string_view name);

// Whether a call's result is a failure. Some calls answer a question with an
// error code, and libraries make others only to see whether they succeed.
bool IsFailure(absl::string_view call, uint32_t result);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_NAMES_CALL_KIND_H_
