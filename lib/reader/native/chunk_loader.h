// Reads a chunk of a .gpuprof file, decompresses it, and parses it into a
// proto::Chunk. host_events.h and record_tables.h then decode its tables.
//
// A chunk is a block of the trace that can be decoded on its own. The ChunkRef
// that locates it comes from scan.h.
#ifndef GPUPROF_LIB_READER_NATIVE_CHUNK_LOADER_H_
#define GPUPROF_LIB_READER_NATIVE_CHUNK_LOADER_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "common/format/frame.h"
#include "common/format/records.h"
#include "reader/io/seekable_file.h"
#include "reader/native/decode.h"
#include "reader/native/input_file.h"
#include "reader/native/scan.h"
#include "trace.pb.h"

namespace gpuprof::reader::native {

// The largest valid time, duration or id. No real value comes near it, and the
// sum of two valid values cannot overflow.
inline constexpr uint64_t kMaxTimeNs = uint64_t{1} << 61;

inline int64_t ClampTime(uint64_t ns) {
  return static_cast<int64_t>(std::min(ns, kMaxTimeNs));
}

// The error for a chunk that parses but whose contents are invalid, such as an
// index out of range or columns of different lengths.
inline absl::Status InvalidChunk() {
  return absl::DataLossError("a chunk has inconsistent contents");
}

// Decompresses and parses one chunk at a time, reusing its buffers. Not
// thread-safe.
class ChunkParser {
 public:
  // The returned chunk is valid until the next call.
  absl::StatusOr<const proto::Chunk*> Parse(const format::Header& header,
                                            absl::string_view compressed);

 private:
  static constexpr size_t kLargeChunkBytes = size_t{1} << 20;

  format::FrameUnpacker unpacker_;
  proto::Trace trace_;
  size_t last_bytes_ = 0;  // The decompressed size of the previous chunk.
};

// Loads one chunk at a time, reusing its buffers and the open file. Not
// thread-safe.
class ChunkLoader {
 public:
  // `files` must outlive the loader. ChunkRef::file is an index into it.
  explicit ChunkLoader(const std::vector<SeekableFile>& files)
      : files_(files) {}

  // The returned chunk is valid until the next call.
  absl::StatusOr<const proto::Chunk*> Load(const ChunkRef& chunk);

 private:
  const std::vector<SeekableFile>& files_;
  absl::StatusOr<InputFile> file_;  // The most recently opened file.
  uint32_t file_index_ = 0;
  ChunkParser parser_;
};

// Returns the description of the process that wrote the chunk.
format::Process DecodeProcess(const proto::Chunk& chunk);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_CHUNK_LOADER_H_
