// Classifies CUDA, HIP and OpenCL functions by how they can block the calling
// thread. The kind is derived from the function's name alone.
#include "analysis/names/call_kind.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace gpuprof::analysis {
namespace {

CallKind KindOfOpenClCall(absl::string_view name) {
  constexpr std::pair<absl::string_view, CallKind> kPrefixes[] = {
      {"clFinish", CallKind::kSync},
      {"clWaitForEvents", CallKind::kOtherSync},
      {"clEnqueueRead", CallKind::kOpenClCopy},
      {"clEnqueueWrite", CallKind::kOpenClCopy},
      {"clEnqueueSVMMemcpy", CallKind::kOpenClCopy},
      {"clEnqueueMap", CallKind::kOtherCopy},
      {"clCreateBuffer", CallKind::kAllocate},
      {"clCreateImage", CallKind::kAllocate},
      {"clSVMAlloc", CallKind::kAllocate},
      {"clReleaseMemObject", CallKind::kFree}};
  for (const auto& [prefix, kind] : kPrefixes) {
    if (absl::StartsWith(name, prefix)) return kind;
  }
  return CallKind::kOther;
}

}  // namespace

CallKind KindOfCall(absl::string_view name) {
  if (absl::StartsWith(name, "cl")) return KindOfOpenClCall(name);
  // Strip the API's prefix: "cuda" or "hip" for the runtime, "cu" for the
  // driver.
  const bool is_runtime =
      absl::ConsumePrefix(&name, "cuda") || absl::ConsumePrefix(&name, "hip");
  if (!is_runtime) absl::ConsumePrefix(&name, "cu");
  const auto starts = [name](std::initializer_list<absl::string_view> list) {
    return absl::c_any_of(list, [name](absl::string_view prefix) {
      return absl::StartsWith(name, prefix);
    });
  };
  const bool is_async = absl::StrContains(name, "Async");
  if (absl::StrContains(name, "Synchronize")) {
    return is_runtime && starts({"Device", "Stream"}) ? CallKind::kSync
                                                      : CallKind::kOtherSync;
  }
  if (starts({"Memcpy"})) {
    return is_async ? CallKind::kAsyncCopy : CallKind::kBlockingCopy;
  }
  if (starts({"Memset"}) && !is_async) {
    return is_runtime ? CallKind::kBlockingMemset : CallKind::kOtherCopy;
  }
  if (starts({"ModuleLoad", "LibraryLoad", "Link", "ModuleGetFunction",
              "KernelGetFunction"})) {
    return CallKind::kLoadCode;
  }
  if (starts({"GraphLaunch"})) return CallKind::kGraphLaunch;
  // Asynchronous memsets and stream-ordered allocations do not block.
  if (is_async) return CallKind::kOther;
  if (starts(
          {"Malloc", "MemAlloc", "HostAlloc", "HostMalloc", "MemHostAlloc"})) {
    return CallKind::kAllocate;
  }
  return starts({"Free", "MemFree", "HostFree"}) ? CallKind::kFree
                                                 : CallKind::kOther;
}

bool IsFailure(absl::string_view call, uint32_t result) {
  // Success, the runtime's unloading at exit, "not ready", "peer access is
  // already enabled" and "host memory is already registered".
  constexpr uint32_t kHarmless[] = {0, 4, 600, 704, 712};
  constexpr absl::string_view kQuestions[] = {"Get", "Query", "Peek",
                                              "Occupancy"};
  if (absl::StartsWith(call, "cl") ? result == 0
                                   : absl::c_linear_search(kHarmless, result)) {
    return false;
  }
  return absl::c_none_of(kQuestions, [call](absl::string_view part) {
    return absl::StrContains(call, part);
  });
}

}  // namespace gpuprof::analysis
