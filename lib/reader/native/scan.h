// Finds a file's chunks from their headers alone.
#ifndef GPUPROF_LIB_READER_NATIVE_SCAN_H_
#define GPUPROF_LIB_READER_NATIVE_SCAN_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/format/frame.h"
#include "reader/io/plain_file.h"
#include "reader/native/input_file.h"

namespace gpuprof::reader::native {

struct ChunkRef {
  // The others may say nothing of their process.
  [[nodiscard]] bool has_events() const {
    return header.content == format::Content::kHost ||
           header.content == format::Content::kGpu;
  }

  format::Header header;
  uint64_t offset = 0;  // Of the compressed chunk.
  uint32_t file = 0;    // Indexes Trace::files.
};

struct Scan {
  std::vector<ChunkRef> chunks;
  uint64_t damaged_bytes = 0;
  bool torn = false;  // The file ends in the middle of a chunk.
};

// Whether the file begins as a trace does, or is named as one.
bool MayBeTrace(const std::string& path);
bool HasSignature(const std::string& path);

// Steps over damage. Fails if there is no whole chunk, or a newer format.
// `from` is the end of a chunk that an earlier scan has found.
absl::StatusOr<Scan> ScanFile(const PlainFile& plain, uint64_t from = 0);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_SCAN_H_
