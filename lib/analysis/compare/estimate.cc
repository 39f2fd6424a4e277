// The statistics of `gpuprof diff`: arithmetic on values with a variance, and
// Welch's t-test at 99% confidence of whether two such values differ.
#include "analysis/compare/estimate.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "absl/algorithm/container.h"

namespace gpuprof::analysis {
namespace {

// Returns the 99.5% quantile of Student's t distribution with `dof` degrees of
// freedom, which is the critical value of a two-sided test at 99%.
double CriticalValue(double dof) {
  // For 1 to 10 degrees of freedom.
  constexpr double kByDof[] = {63.657, 9.925, 5.841, 4.604, 4.032,
                               3.707,  3.499, 3.355, 3.250, 3.169};
  dof = std::max(dof, 1.0);
  if (dof < std::size(kByDof)) {
    const auto row = static_cast<size_t>(dof);
    // Interpolate log(t), which is nearly linear in 1 / dof.
    const double fraction =
        (dof - std::floor(dof)) * (std::floor(dof) + 1) / dof;
    return kByDof[row - 1] * std::pow(kByDof[row] / kByDof[row - 1], fraction);
  }
  // Fisher's expansion around the quantile of the normal distribution.
  return 2.5758 + (4.9165 + (8.8348 + 12.144 / dof) / dof) / dof;
}

}  // namespace

Estimate Estimate::MeanOf(absl::Span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = absl::c_accumulate(values, 0.0) / count;
  if (values.size() < 2) return {mean, std::nullopt};
  double squares = 0;  // The sum of squared deviations from the mean.
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, squares / (count - 1) / count, count - 1};
}

Estimate& Estimate::operator+=(const Estimate& other) {
  value += other.value;
  if (!variance || !other.variance) {
    variance = std::nullopt;
    return *this;
  }
  const double sum = *variance + *other.variance;
  // The Welch-Satterthwaite equation.
  if (sum > 0) {
    dof = sum * sum /
          (*variance * *variance / dof +
           *other.variance * *other.variance / other.dof);
  }
  variance = sum;
  return *this;
}

Estimate& Estimate::operator*=(double factor) {
  value *= factor;
  if (variance) *variance *= factor * factor;
  return *this;
}

std::optional<double> NoiseBetween(const Estimate& first,
                                   const Estimate& second) {
  Estimate sum = first;
  sum += second;
  if (!sum.variance) return std::nullopt;
  return CriticalValue(sum.dof) * std::sqrt(*sum.variance);
}

}  // namespace gpuprof::analysis
