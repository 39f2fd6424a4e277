// Reads the SQLite file that `nvprof -o` writes.
#ifndef GPUPROF_LIB_READER_IMPORT_NVPROF_DATABASE_H_
#define GPUPROF_LIB_READER_IMPORT_NVPROF_DATABASE_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"
#include "reader/import/sqlite/database.h"

namespace gpuprof::reader::nvprof {

bool IsProfile(const sqlite::Database& database);
ProcessSources Open(sqlite::Database& database, const Opening& opening);

// The Visual Profiler's projects end in .nvvp too, and are XML.
bool IsProject(const std::string& path, absl::string_view start);
ProcessSources RefuseProject(const Opening& opening);

}  // namespace gpuprof::reader::nvprof

#endif  // GPUPROF_LIB_READER_IMPORT_NVPROF_DATABASE_H_
