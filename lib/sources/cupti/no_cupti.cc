#include "sources/cupti/attach.h"

namespace gpuprof::cupti {

absl::StatusOr<std::unique_ptr<recorder::Source>> Attach(
    const Options& /*options*/, recorder::SourceOutput& /*out*/) {
  return absl::UnavailableError(
      "this gpuprof was built without CUPTI's headers");
}

}  // namespace gpuprof::cupti
