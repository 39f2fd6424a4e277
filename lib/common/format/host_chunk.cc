// Encodes the threads' events and ranges of one chunk (a self-contained block
// of a trace) as the HostEvents message of proto/trace.proto. The literal
// numbers are field numbers in that schema.
#include "common/format/host_chunk.h"

#include <utility>

namespace gpuprof::format {

uint32_t HostChunk::AddType(EventKind kind, NameId name) {
  events_.PresentBytes(1, Message()
                              .Number(1, static_cast<uint64_t>(kind))
                              .Number(2, name.index())
                              .bytes());
  return type_count_++;
}

void HostChunk::AddThread(const ThreadEvents& thread) {
  events_.Nested(
      2,
      Message()
          .Number(1, thread.tid)
          .Number(2, thread.serial)
          .Bytes(3, thread.name)
          .Number(4, thread.open_scopes)
          .Flag(5, thread.exited),
      6,
      {thread.types, thread.time_deltas, thread.integers, thread.reals,
       thread.comm_events.bytes(), thread.step_comm_ns});
}

void HostChunk::AddRange(const Range& range, NameId name) {
  range_bytes_ += ranges_.AddRow(
      range_id_.Next(range.id), range_begin_.Next(range.begin_ns), name.index(),
      range.tid, range.end_tid, range.duration_ns, range.flags,
      ZigZag(range.number));
}

ChunkBody HostChunk::Finish(const Bounds& bounds) && {
  events_.Bytes(3, ranges_.Encode().bytes());
  return {Content::kHost, bounds, names_.fields(), std::move(events_)};
}

}  // namespace gpuprof::format
