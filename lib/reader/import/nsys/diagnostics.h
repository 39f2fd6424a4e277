// Finds the reasons why an imported Nsight Systems trace may be incomplete:
// errors that Nsight Systems logged, and tables that gpuprof does not read.
#ifndef GPUPROF_LIB_READER_IMPORT_NSYS_DIAGNOSTICS_H_
#define GPUPROF_LIB_READER_IMPORT_NSYS_DIAGNOSTICS_H_

#include "reader/import/sqlite/database.h"
#include "reader/model/model.h"

namespace gpuprof::reader::nsys {

// Adds those reasons to `summary`. Missing GPU work is recorded in
// summary.sources (the state of each source of events) as a failure of CUPTI.
// Anything else goes into summary.warnings.
void ReadDiagnostics(sqlite::Database& database, ProcessSummary& summary);

}  // namespace gpuprof::reader::nsys

#endif  // GPUPROF_LIB_READER_IMPORT_NSYS_DIAGNOSTICS_H_
