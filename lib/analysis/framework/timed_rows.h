// Builds the most common kind of table: duration statistics grouped by a key,
// such as a kernel's name.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_TIMED_ROWS_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_TIMED_ROWS_H_

#include <string>
#include <utility>
#include <vector>

#include "analysis/framework/table.h"
#include "analysis/util/duration_histogram.h"

namespace gpuprof::analysis {

// A report creates one in its Finish(), calls Add() for each row, and returns
// std::move(rows).Finish(). The table's columns are, in this order: "share"
// (the row's share of all rows' time), `keys`, those of DurationHistogram
// (count, total, mean and so on), and `extras`.
class TimedRows {
 public:
  TimedRows(std::string title, const std::vector<Column>& keys,
            const std::vector<Column>& extras = {})
      : table_{.title = std::move(title),
               .columns =
                   Join({keys, DurationHistogram::Columns(true), extras})} {}

  // Adds a row. `keys` and `extras` match the constructor's columns.
  void Add(const Row& keys, const DurationHistogram& durations,
           const Row& extras = {}) {
    table_.rows.push_back(Join({keys, durations.Cells(), extras}));
  }

  // Returns the table, sorted by total time with the most expensive row first.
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
