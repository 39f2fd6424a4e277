#include "record/sources/cupti/counters/launch_choice.h"

#include <cxxabi.h>

#include <array>
#include <cstdlib>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace gpuprof::cupti {
namespace {

// How the arguments of the other launches begin. Their header needs OpenGL's.
struct LaunchArguments {
  CUfunction function;
  std::array<unsigned, 7> sizes;
  CUstream stream;
};

CUstream StreamOf(const CUpti_CallbackData& launch) {
  if (!absl::StartsWith(launch.functionName, "cuLaunchKernelEx")) {
    return static_cast<const LaunchArguments*>(launch.functionParams)->stream;
  }
  const CUlaunchConfig* config =
      *static_cast<const CUlaunchConfig* const*>(launch.functionParams);
  return config == nullptr ? nullptr : config->hStream;
}

// The reader's demangler knows longer names, but needs libiberty, which is kept
// out of the program.
std::string Demangled(const std::string& name) {
  if (!absl::StartsWith(name, "_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return plain == nullptr ? name : plain.get();
}

}  // namespace

bool LaunchChoice::WantsName(const std::string& name) const {
  // NCCL's kernels wait for other GPUs, which would not replay with them.
  return !absl::StrContains(absl::AsciiStrToLower(name), "nccl") &&
         (patterns_.WantsName(name) || patterns_.WantsName(Demangled(name)));
}

bool LaunchChoice::Takes(const CUpti_CallbackData& launch) {
  std::unique_lock lock(mutex_);
  const auto [entry, added] =
      kernels_.try_emplace(KernelName(launch.symbolName));
  if (added) entry->second.wanted = WantsName(entry->first);
  if (!entry->second.wanted) return false;
  const uint64_t invocation = ++entry->second.invocations[launch.context];
  lock.unlock();
  uint32_t context = 0;
  uint32_t stream = 0;
  functions_.cuptiGetContextId(launch.context, &context);
  api_.stream_id(launch.context, StreamOf(launch),
                 absl::EndsWith(launch.functionName, "_ptsz") ? 1 : 0, &stream);
  return patterns_.WantsLaunch(context, stream, invocation);
}

}  // namespace gpuprof::cupti
