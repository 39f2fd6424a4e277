// The peak rates of a GPU, from the properties that a trace has of it.
#ifndef GPUPROF_LIB_ANALYSIS_TOTALS_PEAK_RATES_H_
#define GPUPROF_LIB_ANALYSIS_TOTALS_PEAK_RATES_H_

#include <optional>

#include "common/format/records.h"

namespace gpuprof::analysis {

// Returns 2 x SMs x lanes per SM x clock rate: the FLOP/s of fused
// multiply-adds without tensor cores. Returns nullopt for an unknown GPU or
// precision.
inline std::optional<double> PeakFlopsPerSecond(
    const format::Device& device, format::DeclaredWork precision) {
  // The results per clock cycle and SM, from the table "Throughput of Native
  // Arithmetic Instructions" of NVIDIA's CUDA C++ Programming Guide.
  constexpr struct {
    uint32_t major, minor, fp32, fp64;
  } kLanes[] = {{6, 0, 64, 32}, {6, 1, 128, 4},  {7, 0, 64, 32},
                {7, 5, 64, 2},  {8, 0, 64, 32},  {8, 6, 128, 2},
                {8, 9, 128, 2}, {9, 0, 128, 64}, {10, 0, 128, 64},
                {12, 0, 128, 2}};
  const double cycles_per_s = 1e3 * device.clock_khz * device.multiprocessors;
  for (const auto& [major, minor, fp32, fp64] : kLanes) {
    if (major != device.compute_major || minor != device.compute_minor ||
        cycles_per_s == 0) {
      continue;
    }
    if (precision == format::kFp32Flops) return 2 * fp32 * cycles_per_s;
    if (precision == format::kFp64Flops) return 2 * fp64 * cycles_per_s;
  }
  return std::nullopt;
}

inline std::optional<double> PeakBytesPerSecond(const format::Device& device) {
  if (device.memory_kb_per_s == 0) return std::nullopt;
  return 1e3 * static_cast<double>(device.memory_kb_per_s);
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TOTALS_PEAK_RATES_H_
