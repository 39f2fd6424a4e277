// Decides whether to measure a kernel launch with hardware counters, by
// matching the kernel's name, context, stream and invocation number against the
// option `kernels`.
#include "record/sources/cupti/counters/launch_filter.h"

#include <cxxabi.h>

#include <array>
#include <cstdlib>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace gpuprof::cupti {
namespace {

// The leading parameters of cuLaunchKernel and cuLaunchCooperativeKernel. They
// are declared here because CUPTI's header for them needs OpenGL's headers.
struct LaunchArguments {
  CUfunction function;
  std::array<unsigned, 7> sizes;
  CUstream stream;
};

// cuLaunchKernelEx has its stream in a CUlaunchConfig, its first parameter.
CUstream StreamOf(const CUpti_CallbackData& launch) {
  if (!absl::StartsWith(launch.functionName, "cuLaunchKernelEx")) {
    return static_cast<const LaunchArguments*>(launch.functionParams)->stream;
  }
  const CUlaunchConfig* config =
      *static_cast<const CUlaunchConfig* const*>(launch.functionParams);
  return config == nullptr ? nullptr : config->hStream;
}

// Uses the C++ runtime's demangler. The demangler in gpuprof's trace reader
// handles longer names, but it needs libiberty, which must not be linked into
// the profiled program.
std::string Demangle(const std::string& name) {
  if (!absl::StartsWith(name, "_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return demangled == nullptr ? name : demangled.get();
}

}  // namespace

bool LaunchFilter::MatchesName(const std::string& name) const {
  // NCCL's kernels are never measured: they wait for other GPUs, which would
  // not take part in a replay.
  return !absl::StrContains(absl::AsciiStrToLower(name), "nccl") &&
         (patterns_.WantsName(name) || patterns_.WantsName(Demangle(name)));
}

bool LaunchFilter::ShouldMeasure(const CUpti_CallbackData& launch) {
  std::unique_lock lock(mutex_);
  const auto [entry, added] =
      kernels_.try_emplace(KernelName(launch.symbolName));
  if (added) entry->second.name_matches = MatchesName(entry->first);
  if (!entry->second.name_matches) return false;
  const uint64_t invocation = ++entry->second.invocations[launch.context];
  lock.unlock();
  uint32_t context = 0;
  uint32_t stream = 0;
  functions_.cuptiGetContextId(launch.context, &context);
  // The suffix _ptsz marks a call that uses the per-thread default stream.
  api_.stream_id(launch.context, StreamOf(launch),
                 absl::EndsWith(launch.functionName, "_ptsz") ? 1 : 0, &stream);
  return patterns_.WantsLaunch(context, stream, invocation);
}

}  // namespace gpuprof::cupti
