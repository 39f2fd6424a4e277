// Computes a kernel's theoretical occupancy: the fraction of a multiprocessor's
// maximum number of warps that the kernel can keep resident.
#ifndef GPUPROF_LIB_ANALYSIS_TOTALS_OCCUPANCY_H_
#define GPUPROF_LIB_ANALYSIS_TOTALS_OCCUPANCY_H_

#include <cstdint>
#include <optional>

#include "common/format/records.h"

namespace gpuprof::analysis {

struct Occupancy {
  // The resource that limits occupancy. kLimiters is the number of values.
  enum Limiter : uint8_t {
    kNone,
    kRegisters,
    kSharedMemory,
    kBlockSize,
    kLimiters
  };
  static constexpr const char* kLimiterNames[] = {
      "none", "registers", "shared memory", "block size"};

  // Returns nullopt if the trace lacks the launch configuration or the GPU's
  // limits. `device` may be null.
  static std::optional<Occupancy> Of(const format::Kernel& kernel,
                                     const format::Device* device);

  double theoretical = 0;  // From 0 to 1.
  Limiter limiter = kNone;
  // min(theoretical, warps in the grid / warps that the whole GPU can hold).
  double grid_limited = 0;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TOTALS_OCCUPANCY_H_
