// The logs of nvidia-smi --query-gpu, nvidia-smi dmon and dcgmi dmon.
#ifndef GPUPROF_LIB_READER_IMPORT_SMI_LOG_H_
#define GPUPROF_LIB_READER_IMPORT_SMI_LOG_H_

#include <string>

#include "absl/strings/string_view.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::smi {

bool MayBeLog(const std::string& path, absl::string_view start);
ProcessSources Open(const Opening& opening);

}  // namespace gpuprof::reader::smi

#endif  // GPUPROF_LIB_READER_IMPORT_SMI_LOG_H_
