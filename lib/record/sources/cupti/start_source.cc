// Decides whether CUPTI can be used, and says why not.
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/options/recording_options.h"
#include "common/os/loaded_objects.h"
#include "common/os/environment.h"
#include "record/recorder/notice.h"
#include "record/sources/cupti/attach.h"
#include "record/sources/cupti/cupti_source.h"
#include "record/sources/cupti/libraries.h"

namespace gpuprof::cupti {

namespace {

// Otherwise a machine without a driver is nothing to tell of.
bool ExpectsGpu(const Options& options) {
  return !options.trace.empty() ||
         common::FindVariable("GPUPROF_GPU") != nullptr ||
         common::HasLibrary("libcudart") || common::HasLibrary("libcublas") ||
         common::HasLibrary("libnccl");
}

}  // namespace

std::unique_ptr<recorder::Source> StartSource(const Options& options,
                                              recorder::SourceOutput& out) {
  if (!common::Traces(options, common::kCuda)) {
    out.SetStatus({format::kCuptiSource, format::SourceState::kOff, ""});
    return nullptr;
  }
  if (!options.gpu) {
    out.SetStatus({format::kCuptiSource, format::SourceState::kOff,
                   "the option gpu is off"});
    return nullptr;
  }
  auto source = Attach(options, out);
  if (source.ok()) return *std::move(source);
  const std::string reason(source.status().message());
  if (reason == kNoDriver && !ExpectsGpu(options)) {
    out.SetStatus(
        {format::kCuptiSource, format::SourceState::kUnavailable, ""});
    return nullptr;
  }
  out.SetStatus(
      {format::kCuptiSource, format::SourceState::kUnavailable, reason});
  recorder::NoticeOnce(
      absl::StrCat("recording scopes only, without GPU activity: ", reason));
  return nullptr;
}

}  // namespace gpuprof::cupti
