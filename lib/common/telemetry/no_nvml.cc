// Replaces nvml/ in a build without nvml.h.
#include "common/telemetry/gpus.h"

namespace gpuprof::telemetry {

absl::StatusOr<std::unique_ptr<Gpus>> Gpus::Open() {
  return absl::NotFoundError("this gpuprof was built without nvml.h");
}

}  // namespace gpuprof::telemetry
