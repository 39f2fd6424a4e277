// Locates the chunks of a .gpuprof file by reading only their headers, and
// resynchronizes after damaged bytes. docs/format.md describes the layout.
//
// A chunk is a header followed by compressed events that can be decoded on
// their own. A host chunk holds the threads' events, such as scopes, and a
// record chunk holds GPU activity, API calls and samples.
#ifndef GPUPROF_LIB_READER_NATIVE_SCAN_H_
#define GPUPROF_LIB_READER_NATIVE_SCAN_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/format/frame.h"
#include "reader/io/seekable_file.h"
#include "reader/native/input_file.h"

namespace gpuprof::reader::native {

// The header and the location of one chunk.
struct ChunkRef {
  // Whether this is a host or record chunk. Other chunks, such as the end
  // marker of a saved copy of the trace, may lack the description of their
  // process.
  [[nodiscard]] bool has_events() const {
    return header.content == format::Content::kHost ||
           header.content == format::Content::kGpu;
  }

  format::Header header;
  uint64_t offset = 0;  // The file offset of the compressed data.
  uint32_t file = 0;    // An index into Trace::files.
};

// The result of ScanFile.
struct Scan {
  std::vector<ChunkRef> chunks;
  uint64_t damaged_bytes = 0;  // Skipped bytes that belong to no chunk.
  bool truncated = false;      // The file ends in the middle of a chunk.
};

// Whether the file has the .gpuprof extension or signature.
bool MayBeTrace(const std::string& path);
// Whether the file, after any decompression, starts with a chunk header's
// signature.
bool HasSignature(const std::string& path);

// Lists the complete chunks of the file. Fails if there is none, or if the file
// has a newer major version. To follow a growing file, pass as `from` the end
// of the last chunk that an earlier scan found.
absl::StatusOr<Scan> ScanFile(const SeekableFile& source, uint64_t from = 0);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_SCAN_H_
