#include "record/sources/cupti/results.h"

#include "absl/strings/str_cat.h"

namespace gpuprof::cupti {
namespace {

// CUDA 12.1's headers do not name these.
constexpr int kNotUnderMig = 43;
constexpr int kNotUnderSli = 44;
constexpr int kNotUnderWsl = 45;

absl::string_view Meaning(int result) {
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
      return "it is not supported on a virtual GPU";
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED:
      return "it is not supported under confidential computing";
    case CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_WITH_MPS:
      return "it is not supported under MPS";
    case kNotUnderMig:
      return "it is not supported under MIG";
    case kNotUnderSli:
      return "it is not supported under SLI";
    case kNotUnderWsl:
      return "it is not supported under WSL";
    case CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED:
    case CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_ON_DEVICE:
    case CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_ON_NON_P2P_DEVICES:
    case CUPTI_ERROR_CMP_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_NOT_SUPPORTED:
      return "it is not supported on this system";
    default:
      return "CUPTI refused";
  }
}

absl::string_view MeaningForCounters(int result) {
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
             "beside it, and a driver that suits it";
    case CUPTI_ERROR_UNKNOWN:
      return "the GPU's counters cannot be had; if DCGM runs, try dcgmi "
             "profile --pause, and check that this user may profile";
    case CUPTI_ERROR_NOT_SUPPORTED:
      return "this GPU, or the way that it is shared, does not allow it";
    default:
      return Meaning(result);
  }
}

std::string WithNumber(absl::string_view meaning, int result) {
  return absl::StrCat(meaning, " (CUPTI error ", result, ")");
}

}  // namespace

std::string Explain(CUptiResult result) {
  return WithNumber(Meaning(result), result);
}

std::string ExplainForCounters(CUptiResult result) {
  return WithNumber(MeaningForCounters(result), result);
}

}  // namespace gpuprof::cupti
