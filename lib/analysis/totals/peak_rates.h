// The peak rates of a GPU: from a table of data sheets, from the properties
// that a trace has of it, or from the user.
#ifndef GPUPROF_LIB_ANALYSIS_TOTALS_PEAK_RATES_H_
#define GPUPROF_LIB_ANALYSIS_TOTALS_PEAK_RATES_H_

#include <array>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/format/records.h"

namespace gpuprof::analysis {

// The arithmetic of a matrix product.
enum class Precision : uint8_t {
  kFp64,
  kFp32,
  kTf32,
  kFp16,
  kBf16,
  kFp8,
  kInt8,
  kUnknown
};
inline constexpr std::array<absl::string_view, 8> kPrecisionNames = {
    "fp64", "fp32", "tf32", "fp16", "bf16", "fp8", "int8", "unknown"};

inline absl::string_view NameOf(Precision precision) {
  return kPrecisionNames[static_cast<size_t>(precision)];
}

// The highest rates of dense matrix products and of DRAM.
class PeakRates {
 public:
  // Has no rates unless the GPU is in the table.
  static PeakRates Of(const format::Device& device);

  // Parses and sets one rate of --peak, such as "bf16=989T" or "bytes=3.35T".
  absl::Status Set(absl::string_view text);
  // Replaces each rate that `preferred` has.
  void Override(const PeakRates& preferred);

  [[nodiscard]] std::optional<double> flops_per_s(Precision precision) const {
    return flops_per_s_[static_cast<size_t>(precision)];
  }
  [[nodiscard]] std::optional<double> bytes_per_s() const {
    return bytes_per_s_;
  }

 private:
  std::array<std::optional<double>, kPrecisionNames.size()> flops_per_s_;
  std::optional<double> bytes_per_s_;
};

// Returns 2 x SMs x lanes per SM x clock rate: the FLOP/s of fused
// multiply-adds without tensor cores. Returns nullopt for an unknown GPU or
// precision.
std::optional<double> PeakFlopsPerSecond(const format::Device& device,
                                         format::DeclaredWork precision);

inline std::optional<double> PeakBytesPerSecond(const format::Device& device) {
  if (device.memory_kb_per_s == 0) return std::nullopt;
  return 1e3 * static_cast<double>(device.memory_kb_per_s);
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TOTALS_PEAK_RATES_H_
