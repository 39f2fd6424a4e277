#include "analysis/names/call_kind.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace gpuprof::analysis {
namespace {

CallKind KindOfOpenClCall(absl::string_view name) {
  constexpr std::pair<absl::string_view, CallKind> kStems[] = {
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
  for (const auto& [stem, kind] : kStems) {
    if (absl::StartsWith(name, stem)) return kind;
  }
  return CallKind::kOther;
}

}  // namespace

CallKind KindOfCall(absl::string_view name) {
  if (absl::StartsWith(name, "cl")) return KindOfOpenClCall(name);
  const bool runtime =
      absl::ConsumePrefix(&name, "cuda") || absl::ConsumePrefix(&name, "hip");
  if (!runtime) absl::ConsumePrefix(&name, "cu");
  const auto begins = [name](std::initializer_list<absl::string_view> stems) {
    return absl::c_any_of(stems, [name](absl::string_view stem) {
      return absl::StartsWith(name, stem);
    });
  };
  const bool async = absl::StrContains(name, "Async");
  if (absl::StrContains(name, "Synchronize")) {
    return runtime && begins({"Device", "Stream"}) ? CallKind::kSync
                                                   : CallKind::kOtherSync;
  }
  if (begins({"Memcpy"})) {
    return async ? CallKind::kAsyncCopy : CallKind::kBlockingCopy;
  }
  if (begins({"Memset"}) && async) return CallKind::kOther;
  if (begins({"Memset"}) && runtime) return CallKind::kBlockingMemset;
  if (begins({"Memset"})) return CallKind::kOtherCopy;
  if (begins({"ModuleLoad", "LibraryLoad", "Link", "ModuleGetFunction",
              "KernelGetFunction"})) {
    return CallKind::kLoadCode;
  }
  if (begins({"GraphLaunch"})) return CallKind::kGraphLaunch;
  if (async) return CallKind::kOther;
  if (begins(
          {"Malloc", "MemAlloc", "HostAlloc", "HostMalloc", "MemHostAlloc"})) {
    return CallKind::kAllocate;
  }
  return begins({"Free", "MemFree", "HostFree"}) ? CallKind::kFree
                                                 : CallKind::kOther;
}

}  // namespace gpuprof::analysis
