// One row of `gpuprof diff`: the time of a scope, kernel, copy or call before
// and after a change. An instance is one execution of that scope, kernel, copy
// or call. diff.cc computes the rows and gate.cc checks them.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_CHANGE_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_CHANGE_H_

#include <cmath>
#include <optional>

#include "analysis/compare/run_times.h"

namespace gpuprof::analysis {

// The "before" or the "after" side of a row, averaged over that side's runs.
struct DiffSide {
  double count = 0;  // The number of instances.
  double total_ns = 0;
  Estimate compared;  // The total time, or the mean time with --by mean.
  // The fraction of `total_ns` spent waiting for MPI or a GPU.
  double waiting_share = 0;
  bool is_aggregate = false;  // It covers other rows, as "(all kernels)" does.
};

inline bool RunsOnGpu(const RunTimes::Key& key) {
  return key.kind == "kernel" || key.kind == "copy";
}

struct Change {
  // Positive if the row got slower.
  [[nodiscard]] double ns() const {
    return after.compared.value - before.compared.value;
  }
  [[nodiscard]] bool on_both_sides() const {
    return before.count > 0 && after.count > 0;
  }
  // Whether the change is too small to be statistically significant.
  [[nodiscard]] bool is_noise() const {
    return on_both_sides() && std::abs(ns()) <= noise_ns.value_or(0);
  }
  // Returns (after - before) / before, or nullopt if that is undefined.
  [[nodiscard]] std::optional<double> ratio() const {
    if (!on_both_sides() || before.compared.value <= 0) return std::nullopt;
    return ns() / before.compared.value;
  }
  // Returns the text of the column `verdict`. "?" means that the noise is
  // unknown.
  [[nodiscard]] const char* Verdict() const {
    if (!on_both_sides()) return before.count == 0 ? "new" : "gone";
    if (is_noise()) return "same";
    if (!noise_ns) return ns() > 0 ? "slower?" : "faster?";
    return ns() > 0 ? "slower" : "faster";
  }

  RunTimes::Key key;
  DiffSide before;
  DiffSide after;
  // The largest change that is not statistically significant; see NoiseBetween.
  std::optional<double> noise_ns;
  double weight_ns = 0;  // The change summed over all instances.
  bool fails = false;    // Whether the row fails --fail-above.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_CHANGE_H_
