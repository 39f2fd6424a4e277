// Reads what `nsys export -t sqlite` writes, of any schema version.
#ifndef GPUPROF_LIB_READER_IMPORT_NSYS_EXPORT_H_
#define GPUPROF_LIB_READER_IMPORT_NSYS_EXPORT_H_

#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"
#include "reader/import/sqlite/database.h"

namespace gpuprof::reader::nsys {

bool IsExport(const sqlite::Database& database);
// Gives the processes that have any event or sample.
ProcessSources Open(const std::shared_ptr<sqlite::Database>& database,
                    const Opening& opening);

// A .nsys-rep, which is yet to be exported.
bool IsReport(const std::string& path, absl::string_view start);
ProcessSources RefuseReport(const Opening& opening);

}  // namespace gpuprof::reader::nsys

#endif  // GPUPROF_LIB_READER_IMPORT_NSYS_EXPORT_H_
