// The classes into which reports divide kernels, by what a kernel computes.
#ifndef GPUPROF_LIB_ANALYSIS_NAMES_KERNEL_CLASS_H_
#define GPUPROF_LIB_ANALYSIS_NAMES_KERNEL_CLASS_H_

#include <array>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace gpuprof::analysis {

enum class KernelClass : uint8_t {
  kGemm,
  kConvolution,
  kAttention,
  kNormalization,
  kReduction,
  kElementwise,
  kDataMovement,
  kCommunication,
  kOptimizer,
  kOther
};

// By KernelClass.
inline constexpr std::array<const char*, 10> kKernelClassNames = {
    "gemm",      "convolution", "attention",     "normalization",
    "reduction", "elementwise", "data-movement", "communication",
    "optimizer", "other"};

// Judges by a kernel's demangled name. It does not recognize communication; see
// GpuWork::kind.
KernelClass ClassOfKernelName(absl::string_view name);

// Returns the class of all kernels that a PyTorch operator launches, or kOther
// if the operator does not say.
KernelClass ClassOfOperatorName(absl::string_view name);

// One --kernel-class CLASS=PATTERN.
struct KernelClassPattern {
  static absl::StatusOr<KernelClassPattern> Parse(absl::string_view text);

  KernelClass kernel_class = KernelClass::kOther;
  std::string pattern;  // As in format::MatchesPattern().
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_NAMES_KERNEL_CLASS_H_
