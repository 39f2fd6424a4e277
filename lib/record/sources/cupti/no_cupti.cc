#include "record/sources/cupti/attach.h"
#include "record/sources/cupti/cupti_source.h"

namespace gpuprof::cupti {

namespace {

absl::Status Absent() {
  return absl::UnavailableError(
      "this gpuprof was built without CUPTI's headers");
}

}  // namespace

absl::StatusOr<std::unique_ptr<recorder::Source>> Attach(
    const Options& /*options*/, recorder::SourceOutput& /*out*/) {
  return Absent();
}

absl::Status WatchProfilerCalls(const Options& /*options*/,
                                void (* /*on_call*/)(bool start)) {
  return Absent();
}

void WarmUp(const Options& /*options*/) {}

void EndWarmUp() {}

void NameStream(void* /*stream*/, uint32_t /*name*/) noexcept {}

}  // namespace gpuprof::cupti
