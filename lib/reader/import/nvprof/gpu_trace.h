// Reads what `nvprof --print-gpu-trace` prints, with --csv or without.
#ifndef GPUPROF_LIB_READER_IMPORT_NVPROF_GPU_TRACE_H_
#define GPUPROF_LIB_READER_IMPORT_NVPROF_GPU_TRACE_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::nvprof {

// Also true of nvprof's summary, which Open then explains.
bool MayBeOutput(const std::string& path, absl::string_view start);

// Each table in the file is a process.
ProcessSources OpenOutput(const Opening& opening);

}  // namespace gpuprof::reader::nvprof

#endif  // GPUPROF_LIB_READER_IMPORT_NVPROF_GPU_TRACE_H_
