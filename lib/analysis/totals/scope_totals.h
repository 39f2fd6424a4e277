// The sums over the instances of one group of scopes.
#ifndef GPUPROF_LIB_ANALYSIS_TOTALS_SCOPE_TOTALS_H_
#define GPUPROF_LIB_ANALYSIS_TOTALS_SCOPE_TOTALS_H_

#include <cstdint>
#include <vector>

#include "analysis/util/duration_histogram.h"
#include "analysis/framework/table.h"

namespace gpuprof::analysis {

struct ScopeTotals {
  [[nodiscard]] bool empty() const { return durations.count() + open == 0; }
  void NoteValue(const Cell& value);
  ScopeTotals& operator+=(const ScopeTotals& other);

  void Serialize(auto& archive) {
    archive(durations, self_ns, gpu_known, lacks_gpu, open, open_ns, gpu_ops,
            gpu_ns, gpu_span_ns, min_value, max_value);
  }

  static std::vector<Column> Columns();
  [[nodiscard]] Row Cells() const;

  DurationHistogram durations;
  WideInt self_ns = 0;
  // Whether any instance could have had GPU work attributed to it.
  bool gpu_known = false;
  // Some are of a rank that kept only totals.
  bool lacks_gpu = false;
  uint64_t open = 0;
  WideInt open_ns = 0;
  uint64_t gpu_ops = 0;
  WideInt gpu_ns = 0;
  WideInt gpu_span_ns = 0;
  Cell min_value;
  Cell max_value;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TOTALS_SCOPE_TOTALS_H_
