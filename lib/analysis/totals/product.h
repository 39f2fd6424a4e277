// The FLOPs and the memory traffic of a matrix product, convolution or
// attention operator of PyTorch, from the shapes and types of its inputs. The
// FLOPs are those of torch.utils.flop_counter.FlopCounterMode.
#ifndef GPUPROF_LIB_ANALYSIS_TOTALS_PRODUCT_H_
#define GPUPROF_LIB_ANALYSIS_TOTALS_PRODUCT_H_

#include <optional>

#include "absl/strings/string_view.h"
#include "analysis/totals/peak_rates.h"

namespace gpuprof::analysis {

// The texts of an operator's arguments; see docs/pytorch.md.
struct OperatorInputs {
  absl::string_view shapes;
  absl::string_view dtypes;
  absl::string_view scalars;
};

struct Product {
  // Whether Of() knows the operator.
  static bool HasFormula(absl::string_view op);
  // Returns nullopt if an input that the formula needs is missing or invalid.
  static std::optional<Product> Of(absl::string_view op,
                                   const OperatorInputs& inputs);

  // The FLOPs that a kernel must execute.
  [[nodiscard]] double needed_flops() const { return flops - masked_flops; }

  double flops = 0;
  double masked_flops = 0;  // The half of `flops` that a causal mask skips.
  // Each operand and result once. Unknown without the types.
  std::optional<double> bytes;
  // That of the types. Only the kernel shows whether float32 ran as TF32.
  Precision precision = Precision::kUnknown;
  // For a product of m x k and k x n matrices. Zero for the other operators.
  double m = 0;
  double n = 0;
  double k = 0;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TOTALS_PRODUCT_H_
