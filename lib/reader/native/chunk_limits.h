// Checks a chunk against the size limits in docs/format.md before it is parsed,
// so that a small file cannot make the reader allocate a huge amount of memory.
//
// A chunk is one compressed block of a .gpuprof file. ChunkLoader calls this
// after decompressing it.
#ifndef GPUPROF_LIB_READER_NATIVE_CHUNK_LIMITS_H_
#define GPUPROF_LIB_READER_NATIVE_CHUNK_LIMITS_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace gpuprof::reader::native {

// `trace` is the decompressed chunk: a serialized proto::Trace that holds one
// proto::Chunk. It is checked without parsing, because the parsed form can be a
// hundred times larger. Returns DataLoss if the message is malformed or exceeds
// a limit.
absl::Status CheckLimits(absl::string_view trace);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_CHUNK_LIMITS_H_
