// Imports the hardware counters that Nsight Compute prints with --csv: either
// the details page, with a row per metric, or the raw page, with a column per
// metric.
//
// formats.cc lists these functions in its table of importers. A ProcessSource
// is a process whose events can then be dispatched to visitors
// (reader/model/process_source.h).
#ifndef GPUPROF_LIB_READER_IMPORT_NCU_TABLE_H_
#define GPUPROF_LIB_READER_IMPORT_NCU_TABLE_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::ncu {

// Whether `start`, the first bytes of a file, contains the table's header.
bool MayBeTable(const std::string& path, absl::string_view start);
// Reads the table into memory, and returns one source per process id.
ProcessSources Open(const OpenContext& opening);

// Recognizes a binary .ncu-rep report, which gpuprof cannot read.
bool IsReport(const std::string& path, absl::string_view start);
// Returns an error that explains how to convert the report.
ProcessSources RefuseReport(const OpenContext& opening);

}  // namespace gpuprof::reader::ncu

#endif  // GPUPROF_LIB_READER_IMPORT_NCU_TABLE_H_
