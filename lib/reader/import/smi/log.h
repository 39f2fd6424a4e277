// Imports GPU telemetry from the logs of `nvidia-smi --query-gpu`, `nvidia-smi
// dmon` and `dcgmi dmon`, also after a spreadsheet has reformatted them.
#ifndef GPUPROF_LIB_READER_IMPORT_SMI_LOG_H_
#define GPUPROF_LIB_READER_IMPORT_SMI_LOG_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::smi {

// Whether `start`, the first bytes of a file, has a known header, or consists
// almost entirely of rows with units such as "MiB".
bool MayBeLog(const std::string& path, absl::string_view start);
// Reads the log into memory, as one process that has only telemetry.
ProcessSources Open(const OpenContext& opening);

}  // namespace gpuprof::reader::smi

#endif  // GPUPROF_LIB_READER_IMPORT_SMI_LOG_H_
