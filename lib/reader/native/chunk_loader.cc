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
  const std::string compressed =
      file_->Read(chunk.offset, chunk.header.compressed_bytes);
  const absl::StatusOr<absl::string_view> bytes =
      unpacker_.Unpack(chunk.header, compressed);
  if (!bytes.ok()) return bytes.status();
  status = CheckLimits(*bytes);
  if (!status.ok()) return status;
  // Parsing reuses memory, which differently shaped chunks would pile up.
  if (std::exchange(last_bytes_, bytes->size()) > kLargeChunkBytes) {
    proto::Trace().Swap(&trace_);
  }
  if (!trace_.ParseFromArray(bytes->data(), static_cast<int>(bytes->size())) ||
      trace_.chunks_size() != 1) {
    return absl::DataLossError("it is not a chunk");
  }
  const proto::Chunk& parsed = trace_.chunks(0);
  if (std::max({parsed.process().start_ns(), parsed.window().start_ns(),
                parsed.window().earlier_ns(), parsed.clock().trace_ns(),
                parsed.clock().unix_ns() / 2}) > kMaxTimeNs) {
    return absl::DataLossError("its times are impossible");
  }
  return &parsed;
}

format::Process ProcessOf(const proto::Chunk& chunk) {
  const proto::Process& in = chunk.process();
  const auto if_set = [](bool set, uint32_t value) {
    return set ? std::optional(value) : std::nullopt;
  };
  std::vector<format::NcclSplit> splits;
  for (const proto::NcclSplit& split : in.nccl_splits()) {
    splits.push_back({split.communicator(), split.parent(), split.parent_size(),
                      split.parent_rank(), split.color(), split.key()});
  }
  return {.pid = in.pid(),
          .host = in.host(),
          .program = in.program(),
          .rank = if_set(in.has_rank(), in.rank()),
          .world_size = if_set(in.has_world_size(), in.world_size()),
          .local_rank = if_set(in.has_local_rank(), in.local_rank()),
          .start_ns = static_cast<int64_t>(in.start_ns()),
          .ring = in.ring(),
          .rotated = in.rotated(),
          .name = in.name(),
          .first_step = in.first_step(),
          .totals_only = in.totals_only(),
          .communicates = in.communicates(),
          .converted = in.converted(),
          .recorded_by_gpuprof = !in.converted(),
          .nccl_splits = std::move(splits)};
}

format::ClockPair ClockOf(const proto::Chunk& chunk) {
  return {static_cast<int64_t>(chunk.clock().trace_ns()),
          static_cast<int64_t>(chunk.clock().unix_ns())};
}

format::Losses LossesOf(const proto::Losses& lost) {
  return {.scopes = lost.scopes(),
          .counters = lost.counters(),
          .marks = lost.marks(),
          .gpu_records = lost.gpu_records(),
          .invalid_gpu_records = lost.invalid_gpu_records(),
          .gpu_buffers = lost.gpu_buffers(),
          .names = lost.names(),
          .clock_steps = lost.clock_steps(),
          .exchanges = lost.exchanges(),
          .stack_samples = lost.stack_samples(),
          .os_calls = lost.os_calls(),
          .launches_without_work = lost.launches_without_work(),
          .wrong_clock_records = lost.wrong_clock_records()};
}

}  // namespace gpuprof::reader::native
