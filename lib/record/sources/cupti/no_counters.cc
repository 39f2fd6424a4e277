// A stub for GPU hardware counters, which reports them as unavailable. It
// replaces the folder counters/ in a build whose CUPTI headers are older than
// CUDA 12.6.
#include "record/sources/cupti/counters.h"

namespace gpuprof::cupti {

absl::StatusOr<std::shared_ptr<Counters>> Counters::Make(
    const Api& /*api*/, const Options& /*options*/) {
  return absl::UnavailableError(
      "this gpuprof was built with CUPTI headers older than CUDA 12.6");
}

}  // namespace gpuprof::cupti
