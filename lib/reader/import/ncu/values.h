// Normalizes the labels, units and locale-dependent numbers in Nsight Compute's
// CSV output, for table.cc.
#ifndef GPUPROF_LIB_READER_IMPORT_NCU_VALUES_H_
#define GPUPROF_LIB_READER_IMPORT_NCU_VALUES_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace gpuprof::reader::ncu {

// Returns the name under which to store a value. `label` is either a metric's
// name, such as "gpu__time_duration.sum", which is kept, or a caption for
// people. A caption that gpuprof's reports need, such as "Duration", becomes
// its metric's name. Any other caption becomes "label [base unit]".
std::string MetricName(absl::string_view label, absl::string_view unit);

// Returns the factor that converts a value in `unit` to the base unit:
// nanoseconds, bytes, hertz, or a rate per second. It is 1 for other units.
double UnitScale(absl::string_view unit);

// Parses numbers whose decimal separator may be a point or a comma. "1,024"
// alone is ambiguous, so the unambiguous numbers of a table vote. Call
// Observe() for all cells, and then Parse(). A tie means a point.
class NumberParser {
 public:
  void Observe(absl::string_view cell);
  // Returns nullopt unless `cell` is a number in the table's format.
  [[nodiscard]] std::optional<double> Parse(absl::string_view cell) const;

 private:
  // Votes for a decimal comma minus votes for a decimal point.
  int votes_for_comma_ = 0;
};

}  // namespace gpuprof::reader::ncu

#endif  // GPUPROF_LIB_READER_IMPORT_NCU_VALUES_H_
