#include "common/format/chunk.h"

namespace gpuprof::format {
namespace {

Message Encode(const Window& window) {
  return Message()
      .Number(1, window.index)
      .Number(2, window.start_ns)
      .Number(3, window.earlier_ns)
      .Flag(4, window.closed)
      .Flag(5, window.cut_short);
}

Message Encode(const ClockPair& clock) {
  return Message().Number(1, clock.trace_ns).Number(2, clock.unix_ns);
}

}  // namespace

Message Encode(const Process& process) {
  Message out;
  out.Number(1, process.pid).Bytes(2, process.host).Bytes(3, process.program);
  if (process.rank) out.PresentNumber(4, *process.rank);
  if (process.world_size) out.PresentNumber(5, *process.world_size);
  if (process.local_rank) out.PresentNumber(6, *process.local_rank);
  out.Number(7, process.start_ns)
      .Flag(8, process.ring)
      .Flag(9, process.rotated)
      .Bytes(10, process.name)
      .Number(11, process.first_step)
      .Flag(12, process.totals_only)
      .Flag(13, process.communicates)
      .Flag(14, process.converted);
  for (const NcclSplit& split : process.nccl_splits) {
    out.PresentBytes(15, Message()
                             .Fixed(1, split.communicator)
                             .Fixed(2, split.parent)
                             .Number(3, split.parent_size)
                             .Number(4, split.parent_rank)
                             .Number(5, ZigZag(split.color))
                             .Number(6, ZigZag(split.key))
                             .bytes());
  }
  return out;
}

Message Encode(const Losses& losses) {
  return Message()
      .Number(1, losses.scopes)
      .Number(2, losses.counters)
      .Number(3, losses.marks)
      .Number(4, losses.gpu_records)
      .Number(5, losses.invalid_gpu_records)
      .Number(6, losses.gpu_buffers)
      .Number(7, losses.names)
      .Number(8, losses.clock_steps)
      .Number(9, losses.exchanges)
      .Number(10, losses.stack_samples)
      .Number(11, losses.os_calls)
      .Number(12, losses.launches_without_work)
      .Number(13, losses.wrong_clock_records);
}

Message Encode(const SourceStatus& source) {
  return Message()
      .Bytes(1, source.name)
      .Number(2, static_cast<uint64_t>(source.state))
      .Bytes(3, source.detail);
}

NameId ChunkNames::Intern(absl::string_view name) {
  name = name.substr(0, kMaxNameBytes);
  const auto [entry, added] = ids_.try_emplace(name, count_);
  if (added) {
    fields_.PresentBytes(6, name);
    ++count_;
  }
  return entry->second;
}

NameId ChunkNames::Add(absl::string_view name, const Label& label) {
  Message out;
  out.Number(1, count_)
      .Number(2, static_cast<uint64_t>(label.origin))
      .Bytes(3, label.domain)
      .Bytes(4, label.category);
  if (label.color) out.PresentNumber(5, *label.color);
  out.Bytes(6, label.file)
      .Number(7, label.line)
      .Number(8, label.address)
      .Bytes(9, label.build_id);
  fields_.PresentBytes(6, name.substr(0, kMaxNameBytes))
      .PresentBytes(10, out.bytes());
  return count_++;
}

void EncodeChunk(const ChunkContext& context, const ChunkBody& body,
                 std::string& trace) {
  Message head;
  head.Bytes(1, Encode(context.process).bytes())
      .Bytes(2, Encode(context.window).bytes())
      .Bytes(3, Encode(context.clock).bytes())
      .Bytes(4, Encode(context.losses).bytes());
  for (const SourceStatus& source : context.sources) {
    head.PresentBytes(5, Encode(source).bytes());
  }
  // The events are most of the chunk, so they are copied only once.
  const std::string& events = body.events.bytes();
  const std::string events_key =
      Message::Key(body.content == Content::kHost ? 7 : 8, events.size());
  const size_t size = head.bytes().size() + body.names.bytes().size() +
                      events_key.size() + events.size();
  trace.clear();
  trace.append(Message::Key(1, size));
  trace.append(head.bytes()).append(body.names.bytes());
  trace.append(events_key).append(events);
}

std::string EncodeSnapshotEnd(absl::string_view reason) {
  return Message().PresentBytes(1, Message().Bytes(9, reason).bytes()).bytes();
}

}  // namespace gpuprof::format
