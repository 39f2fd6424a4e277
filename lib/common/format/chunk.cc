// Encodes a chunk (a self-contained block of a trace) as a protobuf message:
// its metadata, its list of names and its already encoded events. The literal
// numbers are field numbers in proto/trace.proto.
#include "common/format/chunk.h"

#include "absl/strings/match.h"
#include "common/format/arguments.h"
#include "common/format/step_counters.h"

namespace gpuprof::format {
NameId ChunkNames::Append(absl::string_view name) {
  describes_steps_ |= name == kNextStepCounter ||
                      name == kStepCompletedCounter ||
                      absl::StartsWith(name, kSglangStepPrefix) ||
                      (absl::StartsWith(name, kVllmStepPrefix) &&
                       absl::StrContains(name, "_context_"));
  fields_.PresentBytes(6, name);
  return count_++;
}

NameId ChunkNames::Intern(absl::string_view name) {
  name = name.substr(0, kMaxNameBytes);
  const auto [entry, added] = ids_.try_emplace(name, count_);
  if (added) Append(name);
  return entry->second;
}

NameId ChunkNames::Add(absl::string_view name, const Label& label) {
  const NameId id = Append(name.substr(0, kMaxNameBytes));
  fields_.PresentBytes(
      10, EncodeFields(label, Message().Number(1, id.index())).bytes());
  return id;
}

bool ChunkNames::IsRequestKey(NameId name) const {
  const auto found = ids_.find(kRequestKey);
  return found != ids_.end() && found->second == name;
}

void ChunkNames::AddLocation(NameId name, absl::string_view file,
                             uint32_t line) {
  const NameId file_id = Intern(file);
  fields_.PresentBytes(12, Message()
                               .Number(1, name.index())
                               .Number(2, file_id.index())
                               .Number(3, line)
                               .bytes());
}

std::vector<absl::string_view> ChunkNames::Texts() const {
  std::vector<absl::string_view> texts(count_);
  for (const auto& [text, id] : ids_) texts[id.index()] = text;
  return texts;
}

Bounds BoundsOf(const ChunkContext& context, const ChunkBody& body,
                bool sources_changed) {
  const Window& window = context.window;
  Bounds bounds = body.bounds;
  bounds.traits |= kHasTraits;
  if (sources_changed || window.closed || window.cut_short) {
    bounds.traits |= kDescribesProcess;
  }
  if (!context.metadata.empty()) bounds.traits |= kHasMetadata;
  if (window.closed && !window.cut_short && !window.recovered) {
    bounds.traits |= kStopsNormally;
  }
  return bounds;
}

void EncodeChunk(const ChunkContext& context, const ChunkBody& body,
                 std::string& trace) {
  Message head;
  head.Bytes(1, EncodeFields(context.process).bytes())
      .Bytes(2, EncodeFields(context.window).bytes())
      .Bytes(3, EncodeFields(context.clock).bytes())
      .Bytes(4, EncodeFields(context.losses).bytes());
  for (const SourceStatus& source : context.sources) {
    head.PresentBytes(5, EncodeFields(source).bytes());
  }
  for (const Metadata& entry : context.metadata) {
    head.PresentBytes(13, EncodeFields(entry).bytes());
  }
  head.Bytes(14, context.call_tree);
  // The events are most of the chunk. Writing the tags and lengths by hand
  // avoids copying them once for each level of nesting.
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

absl::string_view CallTreeIn(absl::string_view trace) {
  // Every field of Trace and of Chunk is length-delimited.
  const auto find = [](absl::string_view message, uint64_t field) {
    while (!message.empty()) {
      const uint64_t key = TakeVarint(message);
      const uint64_t size = TakeVarint(message);
      const absl::string_view value = message.substr(0, size);
      if (key >> 3 == field) return value;
      message.remove_prefix(value.size());
    }
    return absl::string_view();
  };
  return find(find(trace, 1), 14);
}

std::string EncodeSnapshotEnd(absl::string_view reason) {
  return Message().PresentBytes(1, Message().Bytes(9, reason).bytes()).bytes();
}

}  // namespace gpuprof::format
