// Stubs for the CUPTI source in a build without CUPTI's headers.
#include "record/sources/cupti/attach.h"
#include "record/sources/cupti/cupti_source.h"

namespace gpuprof::cupti {

namespace {

absl::Status NotBuiltError() {
  return absl::UnavailableError(
      "this gpuprof was built without CUPTI's headers");
}

}  // namespace

absl::StatusOr<std::unique_ptr<recorder::Source>> Attach(
    const Options& /*options*/, recorder::SourceOutput& /*out*/) {
  return NotBuiltError();
}

absl::Status WatchProfilerCalls(const Options& /*options*/,
                                void (* /*on_call*/)(bool start)) {
  return NotBuiltError();
}

void WarmUp(const Options& /*options*/) {}

void EndWarmUp() {}

void NameStream(void* /*stream*/, uint32_t /*name*/) noexcept {}

}  // namespace gpuprof::cupti
