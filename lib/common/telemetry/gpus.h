// Read-only access to this machine's GPUs through NVML, for the recorder's
// telemetry, `gpuprof monitor` and `gpuprof doctor`. nvml/gpus.cc implements
// it, or no_nvml.cc in a build without nvml.h.
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_GPUS_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_GPUS_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/format/telemetry.h"

namespace gpuprof::telemetry {

// How much a sample includes. Each level adds to the previous one.
enum class Depth : uint8_t {
  kQuick,  // Metrics that change quickly and are cheap to query.
  // Also limits, error counts, NVLink rates, and the activity of SMs, tensor
  // cores and DRAM.
  kFull,
  // Also PCIe throughput on GPUs where measuring it blocks for 40 ms.
  kThorough,
};

// Not thread-safe. Any call may block in the driver. `index` is always NVML's
// device index, not the CUDA ordinal.
class Gpus {
 public:
  // Returns NotFound if there is no NVML, no driver or no accessible GPU, and
  // Unavailable for other errors.
  static absl::StatusOr<std::unique_ptr<Gpus>> Open();

  virtual ~Gpus() = default;

  // The indices of the GPUs that this process may access.
  [[nodiscard]] virtual std::vector<uint32_t> indices() const = 0;
  // For the UUID of a MIG instance, returns the index of its physical GPU.
  virtual std::optional<uint32_t> IndexOf(const std::string& uuid) = 0;

  // For a GPU that has fallen off the bus or needs a reset, returns the last
  // known description.
  virtual format::PhysicalGpu Describe(uint32_t index) = 0;
  // Rates, energy and Xid errors (the driver's fault reports) refer to the time
  // since the previous sample, so the first sample has none.
  virtual format::Sample TakeSample(uint32_t index, Depth depth) = 0;
  // Call this when sampling pauses, so that the next sample has no rates or
  // energy that span the pause.
  virtual void Pause(uint32_t index) = 0;
};

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_GPUS_H_
