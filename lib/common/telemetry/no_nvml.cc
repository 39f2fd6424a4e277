// A stub for GPU telemetry, which replaces the files in nvml/ in a build
// without nvml.h. Opening the GPUs always fails with NotFound.
#include "common/telemetry/gpus.h"

namespace gpuprof::telemetry {

absl::StatusOr<std::unique_ptr<Gpus>> Gpus::Open() {
  return absl::NotFoundError("this gpuprof was built without nvml.h");
}

}  // namespace gpuprof::telemetry
