// Reads what Nsight Compute prints with --csv: the details page, with a row for
// each metric, or the raw page, with a column for each.
#ifndef GPUPROF_LIB_READER_IMPORT_NCU_TABLE_H_
#define GPUPROF_LIB_READER_IMPORT_NCU_TABLE_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::ncu {

bool MayBeTable(const std::string& path, absl::string_view start);
ProcessSources Open(const Opening& opening);

// Its own binary format.
bool IsReport(const std::string& path, absl::string_view start);
ProcessSources RefuseReport(const Opening& opening);

}  // namespace gpuprof::reader::ncu

#endif  // GPUPROF_LIB_READER_IMPORT_NCU_TABLE_H_
