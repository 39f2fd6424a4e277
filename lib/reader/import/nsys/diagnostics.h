// What an export says of its own gaps, and what it holds that is not read.
#ifndef GPUPROF_LIB_READER_IMPORT_NSYS_DIAGNOSTICS_H_
#define GPUPROF_LIB_READER_IMPORT_NSYS_DIAGNOSTICS_H_

#include "reader/model/model.h"
#include "reader/import/sqlite/database.h"

namespace gpuprof::reader::nsys {

// Adds to the summary's sources and caveats.
void ReadDiagnostics(sqlite::Database& database, ProcessSummary& summary);

}  // namespace gpuprof::reader::nsys

#endif  // GPUPROF_LIB_READER_IMPORT_NSYS_DIAGNOSTICS_H_
