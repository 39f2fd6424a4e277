// Formats that gpuprof recognises and does not read.
#ifndef GPUPROF_LIB_READER_IMPORT_UNREAD_FORMATS_H_
#define GPUPROF_LIB_READER_IMPORT_UNREAD_FORMATS_H_

#include <string>

#include "absl/status/status.h"

namespace gpuprof::reader {

// For such a file, the error names its format and the way to a readable one.
absl::Status RefuseUnreadFormat(const std::string& path);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_IMPORT_UNREAD_FORMATS_H_
