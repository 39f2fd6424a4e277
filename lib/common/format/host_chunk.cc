// Encodes the threads' events and ranges of one chunk (a self-contained block
// of a trace) as the HostEvents message of proto/trace.proto. The literal
// numbers are field numbers in that schema.
#include "common/format/host_chunk.h"

#include <utility>

namespace gpuprof::format {

uint32_t HostChunk::AddType(EventKind kind, NameId name) {
  if (kind == EventKind::kStepBegin || kind == EventKind::kStepEnd ||
      kind == EventKind::kGap) {
    bounds_.traits |= kAffectsLaterEvents;
  }
  events_.PresentBytes(1, Message()
                              .Number(1, static_cast<uint64_t>(kind))
                              .Number(2, name.index())
                              .bytes());
  return type_count_++;
}

uint32_t HostChunk::AddSignature(
    absl::Span<const std::pair<NameId, ArgumentType>> keys) {
  Columns<2> columns;
  for (const auto& [key, type] : keys) {
    columns.AddRow(key.index(), type);
    if (names_.IsRequestKey(key)) bounds_.traits |= kHasRequests;
  }
  events_.PresentBytes(6, columns.Encode().bytes());
  return signature_count_++;
}

uint32_t HostChunk::AddArgumentsType(uint32_t signature) {
  events_.PresentBytes(
      1, Message()
             .Number(1, static_cast<uint64_t>(EventKind::kArguments))
             .Number(3, signature)
             .bytes());
  return type_count_++;
}

void HostChunk::AddThread(const ThreadEvents& thread) {
  if (thread.step_marks != 0) {
    if (bounds_.step_marks != 0) bounds_.traits |= kHasStepsOfSeveralThreads;
    bounds_.step_marks += thread.step_marks;
    bounds_.step_tid = thread.tid;
  }
  if (thread.last_step_end_ns != 0) bounds_.traits |= kDescribesProcess;
  events_.Nested(2,
                 Message()
                     .Number(1, thread.tid)
                     .Number(2, thread.serial)
                     .Bytes(3, thread.name)
                     .Number(4, thread.open_scopes)
                     .Flag(5, thread.exited)
                     .Number(14, thread.last_step_end_ns),
                 6,
                 {thread.types, thread.time_deltas, thread.integers,
                  thread.reals, thread.comm_events.bytes(), thread.step_comm_ns,
                  thread.arguments.integers, thread.arguments.reals});
}

void HostChunk::AddRange(const Range& range, NameId name, uint32_t signature) {
  // kNoId + 1 wraps around to zero.
  range_bytes_ += ranges_.AddRow(
      range_id_.Next(range.id), range_begin_.Next(range.begin_ns), name.index(),
      range.tid, range.end_tid, range.duration_ns, range.flags,
      ZigZag(range.number), signature + 1);
}

ChunkBody HostChunk::Finish(const Bounds& bounds) && {
  events_.Bytes(3, ranges_.Encode()
                       .Bytes(10, range_arguments_.integers)
                       .Bytes(11, range_arguments_.reals)
                       .bytes());
  bounds_.first_ns = bounds.first_ns;
  bounds_.last_ns = bounds.last_ns;
  if (names_.describes_steps()) bounds_.traits |= kAffectsLaterEvents;
  return {Content::kHost, bounds_, names_.fields(), std::move(events_)};
}

}  // namespace gpuprof::format
