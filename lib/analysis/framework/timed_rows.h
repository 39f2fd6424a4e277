// The table that most reports make: durations grouped by a key.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_TIMED_ROWS_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_TIMED_ROWS_H_

#include <string>
#include <utility>
#include <vector>

#include "analysis/util/duration_histogram.h"
#include "analysis/framework/table.h"

namespace gpuprof::analysis {

class TimedRows {
 public:
  // The durations' columns come between `keys` and `extras`.
  TimedRows(std::string title, const std::vector<Column>& keys,
            const std::vector<Column>& extras = {})
      : table_{.title = std::move(title),
               .columns = Join({keys, DurationHistogram::Columns(true), extras})} {}

  void Add(const Row& keys, const DurationHistogram& durations,
           const Row& extras = {}) {
    table_.rows.push_back(Join({keys, durations.Cells(), extras}));
  }

  // Dearest first, each with its share of the time.
  Table Finish() && {
    table_.SortBy("total_ns");
    table_.PrependShareOf("total_ns");
    return std::move(table_);
  }

 private:
  Table table_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_TIMED_ROWS_H_
