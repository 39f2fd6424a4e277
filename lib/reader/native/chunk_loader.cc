// Loads one chunk (a self-contained block of a .gpuprof file): reads and
// decompresses it, checks its size limits, and parses it as protobuf.
#include "reader/native/chunk_loader.h"

#include <algorithm>
#include <utility>

#include "reader/native/chunk_limits.h"

namespace gpuprof::reader::native {

absl::StatusOr<const proto::Chunk*> ChunkLoader::Load(const ChunkRef& chunk) {
  if (!file_.ok() || file_index_ != chunk.file) {
    file_ = InputFile::Open(files_[chunk.file].path);
    file_index_ = chunk.file;
    if (!file_.ok()) return file_.status();
  }
  absl::Status status = format::CheckSizes(chunk.header);
  if (!status.ok()) return status;
  return parser_.Parse(
      chunk.header, file_->Read(chunk.offset, chunk.header.compressed_bytes));
}

absl::StatusOr<const proto::Chunk*> ChunkParser::Parse(
    const format::Header& header, absl::string_view compressed) {
  const absl::StatusOr<absl::string_view> bytes =
      unpacker_.Unpack(header, compressed);
  if (!bytes.ok()) return bytes.status();
  absl::Status status = CheckLimits(*bytes);
  if (!status.ok()) return status;
  // Protobuf keeps the memory of a reused message. Free it after a large chunk,
  // or large chunks with different tables would accumulate memory.
  if (std::exchange(last_bytes_, bytes->size()) > kLargeChunkBytes) {
    proto::Trace().Swap(&trace_);
  }
  if (!trace_.ParseFromArray(bytes->data(), static_cast<int>(bytes->size())) ||
      trace_.chunks_size() != 1) {
    return absl::DataLossError("a frame does not hold one valid chunk");
  }
  const proto::Chunk& parsed = trace_.chunks(0);
  // Unix times are already close to kMaxTimeNs, so they get twice the range.
  if (std::max({parsed.process().start_ns(), parsed.window().start_ns(),
                parsed.window().earlier_ns(), parsed.clock().trace_ns(),
                parsed.clock().unix_ns() / 2}) > kMaxTimeNs) {
    return absl::DataLossError("a chunk's times are out of range");
  }
  return &parsed;
}

format::Process DecodeProcess(const proto::Chunk& chunk) {
  auto process = DecodeMessage<format::Process>(chunk.process());
  process.recorded_by_gpuprof = !process.converted;
  return process;
}

}  // namespace gpuprof::reader::native
