// Imports the SQLite export of an Nsight Systems report (`nsys export -t
// sqlite`), of any schema version. The tables are streamed, not loaded into
// memory.
//
// formats.cc calls these functions. A ProcessSource is a process whose events
// can then be dispatched to visitors (reader/model/process_source.h).
// process_tables.h explains how one process is read, and the global ids by
// which the export identifies it.
#ifndef GPUPROF_LIB_READER_IMPORT_NSYS_EXPORT_H_
#define GPUPROF_LIB_READER_IMPORT_NSYS_EXPORT_H_

#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "reader/import/sqlite/database.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::nsys {

// Whether the database is from Nsight Systems.
bool IsExport(const sqlite::Database& database);
// Returns one source for each process that has any event or CPU sample.
ProcessSources Open(const std::shared_ptr<sqlite::Database>& database,
                    const OpenContext& opening);

// Recognizes a binary .nsys-rep report, which gpuprof cannot read.
bool IsReport(const std::string& path, absl::string_view start);
// Returns an error that explains how to export the report.
ProcessSources RefuseReport(const OpenContext& opening);

}  // namespace gpuprof::reader::nsys

#endif  // GPUPROF_LIB_READER_IMPORT_NSYS_EXPORT_H_
