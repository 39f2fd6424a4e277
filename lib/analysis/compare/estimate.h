// The statistics of `gpuprof diff`: a value with its variance, and Welch's
// t-test of whether two such values differ.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_ESTIMATE_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_ESTIMATE_H_

#include <optional>

#include "absl/types/span.h"

namespace gpuprof::analysis {

struct Estimate {
  // Returns the mean of `values` and the variance of that mean. With a single
  // value, the variance is unknown.
  static Estimate MeanOf(absl::Span<const double> values);

  // Adds an estimate that is statistically independent of this one.
  Estimate& operator+=(const Estimate& other);
  Estimate& operator*=(double factor);

  double value = 0;
  std::optional<double> variance = 0.0;  // Nullopt if unknown.
  double dof = 1;  // The degrees of freedom of the variance.
};

// Returns the difference that two estimates of the same quantity exceed by
// chance 1% of the time, by Welch's t-test. Returns nullopt if either variance
// is unknown.
std::optional<double> NoiseBetween(const Estimate& first,
                                   const Estimate& second);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_ESTIMATE_H_
