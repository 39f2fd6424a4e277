// The sums that a process keeps over all its recording windows, for its own
// use.
#ifndef GPUPROF_LIB_RECORD_RECORDER_RUNNING_TOTALS_H_
#define GPUPROF_LIB_RECORD_RECORDER_RUNNING_TOTALS_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "absl/types/span.h"
#include "common/format/totals.h"
#include "record/encoder/name_totals.h"
#include "record/recorder/styles.h"

namespace gpuprof::recorder {

// The count and time of each scope, for gpuprof_totals.
class TotalsByName {
 public:
  // Adds the totals of one window, which are indexed by name id. Sites with the
  // same name and domain are combined.
  void Add(absl::Span<const NameTotal> window) {
    for (uint32_t id = 1; id < window.size(); ++id) {
      // An OpenMP construct is recorded as a range, but does not count as a
      // scope.
      if (window[id].count == 0 || DomainOf(id) == "openmp") continue;
      NameTotal& total = totals_[{NameText(id), DomainOf(id)}];
      total.count += window[id].count;
      total.total_ns += window[id].total_ns;
    }
  }

  // By name and domain.
  using Map =
      std::map<std::pair<absl::string_view, absl::string_view>, NameTotal>;
  [[nodiscard]] const Map& totals() const { return totals_; }

 private:
  Map totals_;
};

// While a window is open, only its drain thread uses these.
struct RunningTotals {
  TotalsByName by_name;  // Of the windows that have closed.
  // For the option `summary`, the sums of each path of nested scopes.
  format::TotalsTable by_path;
  uint32_t windows = 0;  // Those in `by_path`.
  uint64_t dropped_scopes = 0;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_RUNNING_TOTALS_H_
