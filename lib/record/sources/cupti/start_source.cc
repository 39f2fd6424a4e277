// Starts the CUPTI source, which records GPU activity, if the options ask for
// it and CUPTI is usable. Otherwise it records the reason in the trace and
// warns the user.
#include <utility>

#include "common/options/recording_options.h"
#include "common/os/environment.h"
#include "common/os/loaded_objects.h"
#include "record/recorder/notice.h"
#include "record/sources/cupti/attach.h"
#include "record/sources/cupti/cupti_source.h"
#include "record/sources/cupti/libraries.h"

namespace gpuprof::cupti {

namespace {

// Whether the options or the loaded libraries suggest that the program uses a
// GPU. If not, a missing driver does not deserve a warning.
bool ExpectsGpu(const Options& options) {
  return !options.trace.empty() || common::GetEnv("GPUPROF_GPU") != nullptr ||
         common::HasLibrary("libcudart") || common::HasLibrary("libcublas") ||
         common::HasLibrary("libnccl");
}

}  // namespace

std::unique_ptr<recorder::Source> StartSource(const Options& options,
                                              recorder::SourceOutput& out) {
  using enum format::SourceState;
  const auto no_source = [&](format::SourceState state, std::string reason) {
    out.SetStatus({format::kCuptiSource, state, std::move(reason)});
    return nullptr;
  };
  if (!common::IsTraced(options, common::kCuda)) return no_source(kOff, "");
  if (!options.gpu) return no_source(kOff, "the option gpu is off");
  auto source = Attach(options, out);
  if (source.ok()) return *std::move(source);
  const std::string reason(source.status().message());
  if (reason == kNoDriver && !ExpectsGpu(options)) {
    return no_source(kUnavailable, "");
  }
  recorder::NoticeOnce("recording scopes only, without GPU activity: " +
                       reason);
  return no_source(kUnavailable, reason);
}

}  // namespace gpuprof::cupti
