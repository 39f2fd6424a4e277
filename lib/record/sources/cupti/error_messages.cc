// The messages for CUPTI's error codes, which tell the user the likely cause
// and, where there is one, the fix.
#include "record/sources/cupti/error_messages.h"

#include "absl/strings/str_cat.h"

namespace gpuprof::cupti {
namespace {

// CUptiResult values that CUDA 12.1's headers do not declare.
constexpr int kMigNotSupported = 43;
constexpr int kSliNotSupported = 44;
constexpr int kWslNotSupported = 45;

absl::string_view ErrorText(int result) {
  switch (result) {
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
      return "another tool holds CUPTI, such as Nsight, cuda-gdb, "
             "compute-sanitizer or torch.profiler";
    case CUPTI_ERROR_NOT_INITIALIZED:
    case CUPTI_ERROR_UNKNOWN:
      return "CUPTI does not work with this driver, which may be too old for "
             "it or have no GPU";
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
      return "this user may not profile the GPU";
    case CUPTI_ERROR_HARDWARE_BUSY:
      return "another tool is profiling the GPU";
    case CUPTI_ERROR_OUT_OF_MEMORY:
      return "CUPTI is out of memory";
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
      return "the host has not allowed profiling on this virtual GPU";
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
      return "the feature is not supported on a virtual GPU";
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED:
      return "the feature is not supported under confidential computing";
    case CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_WITH_MPS:
      return "the feature is not supported under MPS";
    case kMigNotSupported:
      return "the feature is not supported under MIG";
    case kSliNotSupported:
      return "the feature is not supported under SLI";
    case kWslNotSupported:
      return "the feature is not supported under WSL";
    case CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED:
    case CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_ON_DEVICE:
    case CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_ON_NON_P2P_DEVICES:
    case CUPTI_ERROR_CMP_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_NOT_SUPPORTED:
      return "the feature is not supported on this system";
    default:
      return "a CUPTI call failed";
  }
}

absl::string_view CounterErrorText(int result) {
  switch (result) {
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
      return "this user may not read the GPU's counters; run as root or with "
             "CAP_SYS_ADMIN, or load the driver with "
             "NVreg_RestrictProfilingToAdminUsers=0";
    case CUPTI_ERROR_HARDWARE_BUSY:
      return "another tool holds the GPU's counters; if it is DCGM, run dcgmi "
             "profile --pause, and --resume afterwards";
    case CUPTI_ERROR_NOT_INITIALIZED:
      return "CUPTI's counters need libnvperf_host.so and libnvperf_target.so "
             "in CUPTI's directory, and a compatible driver";
    case CUPTI_ERROR_UNKNOWN:
      return "the GPU's counters are unavailable; if DCGM is running, try "
             "dcgmi profile --pause, and check that this user may profile";
    case CUPTI_ERROR_NOT_SUPPORTED:
      return "this GPU, or its sharing mode, does not support counters";
    default:
      return ErrorText(result);
  }
}

std::string WithErrorCode(absl::string_view text, int result) {
  return absl::StrCat(text, " (CUPTI error ", result, ")");
}

}  // namespace

std::string Explain(CUptiResult result) {
  return WithErrorCode(ErrorText(result), result);
}

std::string ExplainCounterError(CUptiResult result) {
  return WithErrorCode(CounterErrorText(result), result);
}

}  // namespace gpuprof::cupti
