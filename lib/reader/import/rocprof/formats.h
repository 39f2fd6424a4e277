// The importers of rocprofv3's three output formats.
#ifndef GPUPROF_LIB_READER_IMPORT_ROCPROF_FORMATS_H_
#define GPUPROF_LIB_READER_IMPORT_ROCPROF_FORMATS_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/import/sqlite/database.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::rocprof {

bool MayBeJson(const std::string& path, absl::string_view start);
ProcessSources OpenJson(const OpenContext& context);

bool IsRocpd(const sqlite::Database& database);
ProcessSources OpenRocpd(sqlite::Database& database,
                         const OpenContext& context);

// rocprofv3 writes one CSV file for each kind of record, such as
// PREFIX_kernel_trace.csv. Opening any of them reads all that have its prefix.
bool MayBeCsv(const std::string& path, absl::string_view start);
ProcessSources OpenCsv(const OpenContext& context);

// Whether `path` is one of those CSV files, or PREFIX_results.json or .db, and
// another file in its folder stands for the same recording.
bool IsCoveredByOtherFile(const std::string& path);
// Returns the part of the path that the CSV files of one recording share.
std::string CsvPrefix(const std::string& path);

}  // namespace gpuprof::reader::rocprof

#endif  // GPUPROF_LIB_READER_IMPORT_ROCPROF_FORMATS_H_
