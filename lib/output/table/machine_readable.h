// Writes report tables as JSON or CSV. Unlike the terminal output, these
// formats have every row and column, with times in nanoseconds and sizes in
// bytes.
#ifndef GPUPROF_LIB_OUTPUT_TABLE_MACHINE_READABLE_H_
#define GPUPROF_LIB_OUTPUT_TABLE_MACHINE_READABLE_H_

#include <ostream>

#include "absl/types/span.h"
#include "analysis/framework/table.h"

namespace gpuprof::output {

// Writes {"REPORT": [row, ...], ...}, with one row per line. Values that are
// missing or not finite are null.
void WriteJson(absl::Span<const analysis::Table> tables, std::ostream& out);

// Writes JSON by column: {"REPORT": [{"name", "type", "values"}, ...], ...}.
// Unlike WriteJson, this preserves the column names and types of an empty
// table.
void WriteColumns(absl::Span<const analysis::Table> tables, std::ostream& out);

// Writes CSV. If there are several tables, each starts with a line "# REPORT",
// and empty lines separate them. Values that are missing or not finite are
// empty fields.
void WriteCsv(absl::Span<const analysis::Table> tables, std::ostream& out);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_TABLE_MACHINE_READABLE_H_
