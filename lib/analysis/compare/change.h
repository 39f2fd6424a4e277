// One row of a diff.
#ifndef GPUPROF_LIB_ANALYSIS_COMPARE_CHANGE_H_
#define GPUPROF_LIB_ANALYSIS_COMPARE_CHANGE_H_

#include <cmath>
#include <optional>

#include "analysis/compare/run_times.h"

namespace gpuprof::analysis {

// One side of a row.
struct DiffSide {
  double count = 0;
  double total_ns = 0;
  Estimate compared;
  double waiting_share = 0;  // Of total_ns.
  bool sums_others = false;
};

inline bool IsOfGpu(const RunTimes::Key& key) {
  return key.kind == "kernel" || key.kind == "copy";
}

struct Change {
  [[nodiscard]] double ns() const {
    return after.compared.value - before.compared.value;
  }
  [[nodiscard]] bool on_both_sides() const {
    return before.count > 0 && after.count > 0;
  }
  [[nodiscard]] bool is_noise() const {
    return on_both_sides() && std::abs(ns()) <= noise_ns.value_or(0);
  }
  [[nodiscard]] std::optional<double> ratio() const {
    if (!on_both_sides() || before.compared.value <= 0) return std::nullopt;
    return ns() / before.compared.value;
  }
  [[nodiscard]] const char* Verdict() const {
    if (!on_both_sides()) return before.count == 0 ? "new" : "gone";
    if (is_noise()) return "same";
    if (!noise_ns) return ns() > 0 ? "slower?" : "faster?";
    return ns() > 0 ? "slower" : "faster";
  }

  RunTimes::Key key;
  DiffSide before;
  DiffSide after;
  std::optional<double> noise_ns;
  double weight_ns = 0;  // What the change comes to over all instances.
  bool fails = false;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMPARE_CHANGE_H_
