// Reads Chrome's JSON trace format, as PyTorch, Horovod and others write it.
#ifndef GPUPROF_LIB_READER_CHROME_JSON_TRACE_H_
#define GPUPROF_LIB_READER_CHROME_JSON_TRACE_H_

#include <string>

#include "absl/status/statusor.h"
#include "reader/process_source.h"

namespace gpuprof::reader::chrome {

bool MayBeTrace(const std::string& path);

// A file is one process. Its rank may stand last, so this reads it all. Without
// `keep`, which spares memory, it is read again when its turn comes.
absl::StatusOr<ProcessSource> FindProcess(const std::string& path, bool keep);

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_CHROME_JSON_TRACE_H_
