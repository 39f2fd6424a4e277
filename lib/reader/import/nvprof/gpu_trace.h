// Imports the text that `nvprof --print-gpu-trace` prints, with or without
// --csv. text_table.h splits its lines into cells, and trace_builder.h converts
// the rows to records.
#ifndef GPUPROF_LIB_READER_IMPORT_NVPROF_GPU_TRACE_H_
#define GPUPROF_LIB_READER_IMPORT_NVPROF_GPU_TRACE_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::nvprof {

// Whether `start`, the first bytes of a file, looks like nvprof's output. Also
// true for nvprof's summary, which OpenOutput() rejects with an explanation.
bool MayBeOutput(const std::string& path, absl::string_view start);

// Reads the file into memory. Each table in it becomes one process.
ProcessSources OpenOutput(const OpenContext& opening);

}  // namespace gpuprof::reader::nvprof

#endif  // GPUPROF_LIB_READER_IMPORT_NVPROF_GPU_TRACE_H_
