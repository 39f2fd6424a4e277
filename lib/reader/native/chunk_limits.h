// Keeps a small file from making the reader take a great deal of memory.
#ifndef GPUPROF_LIB_READER_NATIVE_CHUNK_LIMITS_H_
#define GPUPROF_LIB_READER_NATIVE_CHUNK_LIMITS_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace gpuprof::reader::native {

// Looks over an encoded Trace, which may grow a hundredfold when it is parsed.
absl::Status CheckLimits(absl::string_view trace);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_CHUNK_LIMITS_H_
