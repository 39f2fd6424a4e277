// Imports the SQLite file that `nvprof -o` writes. Its tables are CUPTI's
// activity records, one table per kind.
#ifndef GPUPROF_LIB_READER_IMPORT_NVPROF_DATABASE_H_
#define GPUPROF_LIB_READER_IMPORT_NVPROF_DATABASE_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/import/sqlite/database.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::nvprof {

// Whether the database is from nvprof.
bool IsProfile(const sqlite::Database& database);
// Reads the file into memory, as one process.
ProcessSources Open(sqlite::Database& database, const OpenContext& opening);

// Recognizes a Visual Profiler project. It ends in .nvvp, as nvprof's files
// often do, but it is XML and holds no events.
bool IsProject(const std::string& path, absl::string_view start);
// Returns an error that explains which file to use.
ProcessSources RefuseProject(const OpenContext& opening);

}  // namespace gpuprof::reader::nvprof

#endif  // GPUPROF_LIB_READER_IMPORT_NVPROF_DATABASE_H_
