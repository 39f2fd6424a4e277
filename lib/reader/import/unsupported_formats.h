// Recognizes profiler formats that gpuprof cannot read, in order to give a more
// useful error than "unknown format".
#ifndef GPUPROF_LIB_READER_IMPORT_UNSUPPORTED_FORMATS_H_
#define GPUPROF_LIB_READER_IMPORT_UNSUPPORTED_FORMATS_H_

#include <string>

#include "absl/status/status.h"

namespace gpuprof::reader {

// If the file has such a format, returns an error that names the format and
// says how to get a readable file. Otherwise returns OK.
absl::Status RejectUnsupportedFormat(const std::string& path);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_IMPORT_UNSUPPORTED_FORMATS_H_
