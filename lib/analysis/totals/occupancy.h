// The share of a multiprocessor's warps that a kernel can keep resident.
#ifndef GPUPROF_LIB_ANALYSIS_TOTALS_OCCUPANCY_H_
#define GPUPROF_LIB_ANALYSIS_TOTALS_OCCUPANCY_H_

#include <cstdint>
#include <optional>

#include "common/format/records.h"

namespace gpuprof::analysis {

struct Occupancy {
  enum Limiter : uint8_t {
    kNone,
    kRegisters,
    kSharedMemory,
    kBlockSize,
    kLimiters
  };
  static constexpr const char* kLimiterNames[] = {
      "none", "registers", "shared memory", "block size"};

  // Nothing if the trace lacks the launch's shape or the GPU's limits.
  static std::optional<Occupancy> Of(const format::Kernel& kernel,
                                     const format::Device* device);

  double theoretical = 0;
  Limiter limiter = kNone;
  // No more than the grid has warps for.
  double with_its_grid = 0;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TOTALS_OCCUPANCY_H_
