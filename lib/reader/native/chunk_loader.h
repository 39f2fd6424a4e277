// Reads, unpacks and parses one chunk at a time.
#ifndef GPUPROF_LIB_READER_NATIVE_CHUNK_LOADER_H_
#define GPUPROF_LIB_READER_NATIVE_CHUNK_LOADER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/format/frame.h"
#include "common/format/records.h"
#include "reader/io/plain_file.h"
#include "reader/native/decode.h"
#include "reader/native/input_file.h"
#include "reader/native/scan.h"
#include "trace.pb.h"

namespace gpuprof::reader::native {

// No real time comes near it, and the sum of two stays in range.
inline constexpr uint64_t kMaxTimeNs = uint64_t{1} << 61;

inline absl::Status Contradiction() {
  return absl::DataLossError("it contradicts itself");
}

class ChunkLoader {
 public:
  explicit ChunkLoader(const std::vector<PlainFile>& files) : files_(files) {}

  // The chunk lasts until the next call.
  absl::StatusOr<const proto::Chunk*> Load(const ChunkRef& chunk);

 private:
  static constexpr size_t kLargeChunkBytes = size_t{1} << 20;

  const std::vector<PlainFile>& files_;
  absl::StatusOr<InputFile> file_;
  uint32_t file_index_ = 0;
  format::FrameUnpacker unpacker_;
  proto::Trace trace_;
  size_t last_bytes_ = 0;
};

format::Process ProcessOf(const proto::Chunk& chunk);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_CHUNK_LOADER_H_
