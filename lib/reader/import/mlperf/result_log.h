// Imports the result log of an MLPerf run. Each record is ":::MLLOG" followed
// by a JSON object. The keys NAME_start and NAME_stop become a scope, numeric
// values become counters, and the other records become marks.
//
// A scope is a named interval, a counter a named series of values, and a mark a
// named instant. Each epoch also counts as a step, an iteration of the main
// loop.
#ifndef GPUPROF_LIB_READER_IMPORT_MLPERF_RESULT_LOG_H_
#define GPUPROF_LIB_READER_IMPORT_MLPERF_RESULT_LOG_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::mlperf {

// Whether `start`, the first bytes of a file, contains an MLLOG record.
bool MayBeLog(const std::string& path, absl::string_view start);

// Reads the log into memory, as one process for the whole job.
ProcessSources Open(const OpenContext& opening);

}  // namespace gpuprof::reader::mlperf

#endif  // GPUPROF_LIB_READER_IMPORT_MLPERF_RESULT_LOG_H_
