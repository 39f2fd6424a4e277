// The statistics of a group of scope instances, such as all those with one
// name. They make up one row of the reports `scopes`, `tree` and `operators`.
#ifndef GPUPROF_LIB_ANALYSIS_TOTALS_SCOPE_TOTALS_H_
#define GPUPROF_LIB_ANALYSIS_TOTALS_SCOPE_TOTALS_H_

#include <cstdint>
#include <vector>

#include "analysis/framework/table.h"
#include "analysis/util/duration_histogram.h"

namespace gpuprof::analysis {

// An instance is one execution of a scope. ScopeWalker fills in the fields.
struct ScopeTotals {
  [[nodiscard]] bool empty() const {
    return durations.count() + open + replays == 0;
  }
  // Extends [min_value, max_value] to include `value`, unless it is missing.
  void UpdateValueRange(const Cell& value);
  ScopeTotals& operator+=(const ScopeTotals& other);

  void Serialize(auto& archive) {
    archive(durations, self_ns, gpu_known, gpu_incomplete, gpu_span_unknown,
            open, open_ns, replays, gpu_ops, gpu_ns, gpu_span_ns, min_value,
            max_value);
  }

  static std::vector<Column> Columns();
  [[nodiscard]] Row Cells() const;

  DurationHistogram durations;  // Covers only the instances that ended.
  WideInt self_ns = 0;          // Duration minus that of child scopes.
  // Whether GPU tracing was on when some instance began, or an instance
  // launched GPU work. If not, the GPU columns are missing instead of zero.
  bool gpu_known = false;
  // Whether some instances come from a summary that does not link GPU work to
  // them. The GPU columns are then missing.
  bool gpu_incomplete = false;
  bool gpu_span_unknown = false;  // No summary has `gpu_span_ns`.
  // The instances that never ended, and their time until they were last seen.
  uint64_t open = 0;
  WideInt open_ns = 0;
  // How often a CUDA graph replayed the GPU work of a captured instance.
  uint64_t replays = 0;
  // The GPU operations launched inside the instances, and their total duration.
  uint64_t gpu_ops = 0;
  WideInt gpu_ns = 0;
  // The sum over instances of (end of last operation - start of first).
  WideInt gpu_span_ns = 0;
  // The range of the numbers that the program attached to the instances.
  Cell min_value;
  Cell max_value;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TOTALS_SCOPE_TOTALS_H_
