// Classifies CUDA runtime and driver functions by their names. The result says
// why a function needs a CUPTI callback (its "roles", such as launching a
// kernel), and whether its calls are recorded at a given level of the option
// gpu_detail.
#include "record/sources/cupti/call_roles.h"

#include <initializer_list>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace gpuprof::cupti {
namespace {

// Returns the name without its "cuda" or "cu" prefix.
absl::string_view Stem(absl::string_view name) {
  absl::ConsumePrefix(&name, "__");
  if (!absl::ConsumePrefix(&name, "cuda")) absl::ConsumePrefix(&name, "cu");
  return name;
}

bool StartsWithAny(absl::string_view name,
                   std::initializer_list<absl::string_view> prefixes) {
  return absl::c_any_of(prefixes, [name](absl::string_view prefix) {
    return absl::StartsWith(name, prefix);
  });
}

bool WaitsCopiesOrAllocates(absl::string_view stem) {
  return absl::StrContains(stem, "Synchronize") ||
         StartsWithAny(stem, {"Memcpy", "Memset", "Malloc", "Free", "HostAlloc",
                              "HostRegister", "HostUnregister", "MemAlloc",
                              "MemFree", "MemHostAlloc"});
}

// Other calls that start or capture GPU work, or that take long enough to leave
// a GPU idle.
bool LaunchesOrTakesLong(absl::string_view stem) {
  return StartsWithAny(
      stem, {"Launch", "GraphLaunch", "GraphUpload", "GraphInstantiate",
             "StreamBeginCapture", "StreamEndCapture", "MemPrefetch",
             "MemHostRegister", "MemHostUnregister", "MemCreate", "MemRelease",
             "MemMap", "MemUnmap", "MemSetAccess", "ModuleLoad", "LibraryLoad",
             "CtxCreate", "DevicePrimaryCtxRetain", "DeviceReset"});
}

// Frameworks make these calls constantly, and they carry no useful information.
bool IsNoise(absl::string_view name) {
  constexpr absl::string_view kNames[] = {
      "cudaGetDevice_v3020", "cuCtxGetCurrent", "cuDevicePrimaryCtxGetState",
      "cuKernelGetAttribute"};
  return absl::c_linear_search(kNames, name);
}

}  // namespace

uint8_t RolesOfCall(absl::string_view name) {
  const absl::string_view stem = Stem(name);
  uint8_t roles = 0;
  if (StartsWithAny(name, {"cuLaunchKernel", "cuLaunchCooperativeKernel"})) {
    roles |= kLaunchesKernel;
  }
  if (absl::StartsWith(stem, "GraphLaunch")) roles |= kLaunchesGraph;
  if (absl::StartsWith(name, "cuStreamBeginCapture")) roles |= kBeginsCapture;
  if (absl::StartsWith(name, "cuStreamEndCapture")) roles |= kEndsCapture;
  if (StartsWithAny(stem, {"MallocManaged", "MemAllocManaged", "MemPrefetch",
                           "MemAdvise"})) {
    roles |= kUsesManagedMemory;
  }
  if (WaitsCopiesOrAllocates(stem)) roles |= kNeedsCallStack;
  return roles;
}

bool IsRecordedCall(absl::string_view name, GpuDetail detail) {
  if (detail == GpuDetail::kFull) return !IsNoise(name);
  const absl::string_view stem = Stem(name);
  return detail == GpuDetail::kStandard &&
         (WaitsCopiesOrAllocates(stem) || LaunchesOrTakesLong(stem));
}

}  // namespace gpuprof::cupti
