// Tables for programs: every row and column, in nanoseconds and bytes.
#ifndef GPUPROF_LIB_OUTPUT_TABLE_MACHINE_READABLE_H_
#define GPUPROF_LIB_OUTPUT_TABLE_MACHINE_READABLE_H_

#include <ostream>

#include "absl/types/span.h"
#include "analysis/framework/table.h"

namespace gpuprof::output {

// {"report": [row, ...], ...}. What is missing or not finite is null.
void WriteJson(absl::Span<const analysis::Table> tables, std::ostream& out);

// {"report": [{"name", "type", "values"}, ...], ...}. Unlike rows, this has the
// columns of an empty table too.
void WriteColumns(absl::Span<const analysis::Table> tables, std::ostream& out);

// With several tables, each follows a line "# report", and an empty line parts
// them. What is missing or not finite is empty.
void WriteCsv(absl::Span<const analysis::Table> tables, std::ostream& out);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_TABLE_MACHINE_READABLE_H_
