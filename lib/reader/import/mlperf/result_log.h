// Reads the lines that begin with :::MLLOG in the log of an MLPerf run.
#ifndef GPUPROF_LIB_READER_IMPORT_MLPERF_RESULT_LOG_H_
#define GPUPROF_LIB_READER_IMPORT_MLPERF_RESULT_LOG_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::mlperf {

bool MayBeLog(const std::string& path, absl::string_view start);

// The whole job is one process.
ProcessSources Open(const Opening& opening);

}  // namespace gpuprof::reader::mlperf

#endif  // GPUPROF_LIB_READER_IMPORT_MLPERF_RESULT_LOG_H_
