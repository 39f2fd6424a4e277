// This machine's GPUs, as NVML sees them. It only ever reads.
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_GPUS_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_GPUS_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/format/telemetry.h"

namespace gpuprof::telemetry {

enum class Depth : uint8_t {
  kQuick,  // What changes fast, and is cheap to ask.
  kFull,
  kThorough,  // Also what takes 40 ms to measure on some GPUs.
};

// For one thread at a time. Any call may wait for the driver.
class Gpus {
 public:
  // Errors: NotFound without NVML or a driver, and otherwise Unavailable.
  static absl::StatusOr<std::unique_ptr<Gpus>> Open();

  virtual ~Gpus() = default;

  // Of those that this process may use.
  [[nodiscard]] virtual std::vector<uint32_t> indices() const = 0;
  // Also of the GPU that holds a MIG instance.
  virtual std::optional<uint32_t> IndexOf(const std::string& uuid) = 0;

  // A GPU that is lost keeps what was known of it.
  virtual format::PhysicalGpu Describe(uint32_t index) = 0;
  // A rate, an amount or an Xid lies between two, and so the first has none.
  virtual format::Sample Take(uint32_t index, Depth depth) = 0;
  // Makes the next sample a first one.
  virtual void Pause(uint32_t index) = 0;
};

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_GPUS_H_
