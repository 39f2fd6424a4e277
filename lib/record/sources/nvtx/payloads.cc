// Implements NVTX's extension for structured payloads. A payload is a struct
// attached to an event, and a schema describes the struct's fields. An event
// that consists only of payloads takes its name from the field that is flagged
// as the message, or else from the schema's name. nccl.cc decodes NCCL's
// payloads.
#include <nvtx3/nvToolsExtPayload.h>

#include <cstddef>
#include <cstring>

#include "absl/types/span.h"
#include "record/recorder/pushed_scopes.h"
#include "record/sources/nvtx/events.h"
#include "record/sources/nvtx/nccl.h"
#include "record/sources/nvtx/payload_module.h"

namespace gpuprof::nvtx {
namespace {

using recorder::AliasKey;
using recorder::NameOrigin;
using Domain = nvtxDomainHandle_t;
using Entry = nvtxPayloadSchemaEntry_t;

// What gpuprof keeps of a registered schema: its name, and where a payload has
// its message. It is stored as bytes in the name table
// (record/recorder/names.h), and found again through SetAlias and AliasOf,
// which map a key (here the domain and the schema id) to an id in that table.
struct Schema {
  // How the message is stored: as a char*, as a char array inside the payload,
  // or as a registered string handle.
  enum MessageKind : uint32_t { kNone, kPointer, kEmbedded, kRegistered };

  uint32_t name = 0;
  MessageKind message = kNone;
  uint64_t offset = 0;
  // The maximum length of the message. Zero if it is null-terminated.
  uint64_t length = 0;
};

constinit std::atomic<uint64_t> last_schema_id =
    NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START;

// Returns kNone if the length or position of the message depends on the
// contents of the payload.
Schema::MessageKind GetMessageKind(const Entry& entry) {
  const uint64_t layout =
      entry.flags & (NVTX_PAYLOAD_ENTRY_FLAG_IS_ARRAY |
                     NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_PAYLOAD_INDEX |
                     NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE |
                     NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE);
  const bool is_pointer = (entry.flags & NVTX_PAYLOAD_ENTRY_FLAG_POINTER) != 0;
  if (entry.type == NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE) {
    return layout == 0 && !is_pointer ? Schema::kRegistered : Schema::kNone;
  }
  const bool is_text = entry.type == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING ||
                       entry.type == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8;
  const bool has_length = entry.arrayOrUnionDetail != 0;
  // The only array flag that is accepted is the one that a string has anyway:
  // fixed size if it has a length, and zero-terminated otherwise.
  const uint64_t implied = has_length
                               ? NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE
                               : NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED;
  if (!is_text || (layout != 0 && layout != implied)) return Schema::kNone;
  if (is_pointer) return Schema::kPointer;
  return has_length ? Schema::kEmbedded : Schema::kNone;
}

// Finds the entry that is flagged as the event's message. Implicit offsets are
// not computed, so the entry must come first or have an explicit offset.
void FindMessage(absl::Span<const Entry> entries, Schema& schema) {
  for (const Entry& entry : entries) {
    if ((entry.flags & NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE) == 0 ||
        (entry.offset == 0 && &entry != entries.data())) {
      continue;
    }
    schema.message = GetMessageKind(entry);
    schema.offset = entry.offset;
    schema.length = entry.arrayOrUnionDetail;
    return;
  }
}

// Implements nvtxPayloadSchemaRegister. Returns the schema's id: the caller's
// own, or else a new one.
uint64_t RegisterSchema(Domain domain, const nvtxPayloadSchemaAttr_t* attr) {
  if (attr == nullptr) return 0;
  const auto has = [attr](uint64_t field) {
    return (attr->fieldMask & field) != 0;
  };
  Schema schema;
  if (has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME) && attr->name != nullptr) {
    schema.name = recorder::InternName(attr->name, NameOrigin::kComputed);
  }
  if (attr->entries != nullptr &&
      attr->type == NVTX_PAYLOAD_SCHEMA_TYPE_STATIC) {
    size_t count =
        has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES) ? attr->numEntries : 0;
    if (count == 0) {
      // Without a count, an entry of type zero ends the array.
      while (attr->entries[count].type != 0) ++count;
    }
    FindMessage({attr->entries, count}, schema);
  }
  const uint64_t id =
      has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID) && attr->schemaId != 0
          ? attr->schemaId
          : ++last_schema_id;
  recorder::SetAlias(
      {AliasKey::kSchema, StyleOf(domain), id},
      recorder::InternName(recorder::BytesOf(schema), NameOrigin::kComputed));
  return id;
}

// Returns "" if the payload has no message or is too short.
absl::string_view ReadMessage(const nvtxPayloadData_t& data,
                              const Schema& schema) {
  const size_t size =
      schema.message == Schema::kEmbedded ? schema.length : sizeof(void*);
  if (schema.message == Schema::kNone || data.payload == nullptr ||
      schema.offset > data.size || size > data.size - schema.offset) {
    return "";
  }
  const char* text = static_cast<const char*>(data.payload) + schema.offset;
  if (schema.message != Schema::kEmbedded) {
    std::memcpy(static_cast<void*>(&text), text, size);
  }
  if (schema.message == Schema::kRegistered) {
    return recorder::NameText(IdOf(text));
  }
  if (text == nullptr) return "";
  return {text, schema.length == 0 ? std::strlen(text)
                                   : strnlen(text, schema.length)};
}

// Names the event after the first message among the `count` payloads, or else
// after the first schema that has a name.
Event EventOf(Domain domain, const nvtxPayloadData_t* data, size_t count) {
  if (!Event::ShouldRecord()) return {};
  const uint32_t style = StyleOf(domain);
  absl::string_view name;
  for (size_t i = 0; data != nullptr && i < count; ++i) {
    const auto schema = recorder::StructOf<Schema>(
        recorder::AliasOf({AliasKey::kSchema, style, data[i].schemaId}));
    const absl::string_view message = ReadMessage(data[i], schema);
    if (!message.empty()) return Event::Create(style, message);
    if (name.empty()) name = recorder::NameText(schema.name);
  }
  return Event::Create(style, name);
}

void MarkWithPayload(Domain domain, const nvtxPayloadData_t* data,
                     size_t count) {
  EventOf(domain, data, count).Mark();
}

int PushWithPayload(Domain domain, const nvtxPayloadData_t* data,
                    size_t count) {
  return EventOf(domain, data, count).Push(StyleOf(domain));
}

int PopWithPayload(Domain domain, const nvtxPayloadData_t* data, size_t count) {
  // NCCL attaches some payloads to the pop, as for ncclCommInitRank.
  DecodeNcclPayloads(domain, data, count);
  return recorder::PopScope(StyleOf(domain));
}

nvtxRangeId_t StartWithPayload(Domain domain, const nvtxPayloadData_t* data,
                               size_t count) {
  return EventOf(domain, data, count).Start();
}

static_assert(PayloadModule::kId == NVTX_EXT_PAYLOAD_MODULEID);
static_assert(PayloadModule::IsSupported(NVTX_EXT_PAYLOAD_COMPATID));
static_assert(offsetof(PayloadModule, compat_id) ==
              offsetof(nvtxExtModuleInfo_t, compatId));
static_assert(offsetof(PayloadModule, segments) ==
              offsetof(nvtxExtModuleInfo_t, segments));
static_assert(offsetof(PayloadSlots, functions) ==
              offsetof(nvtxExtModuleSegment_t, functionSlots));
static_assert(PayloadSlots::kPush == NVTX3EXT_CBID_nvtxRangePushPayload &&
              PayloadSlots::kPop == NVTX3EXT_CBID_nvtxRangePopPayload &&
              PayloadSlots::kEnd == NVTX3EXT_CBID_nvtxRangeEndPayload);

}  // namespace

void InjectPayloadDecoders(const PayloadSlots& slots) {
  slots.Fill(PayloadSlots::kRegisterSchema, RegisterSchema);
  slots.Fill(PayloadSlots::kMark, MarkWithPayload);
  slots.Fill(PayloadSlots::kPush, PushWithPayload);
  slots.Fill(PayloadSlots::kPop, PopWithPayload);
  slots.Fill(PayloadSlots::kStart, StartWithPayload);
}

}  // namespace gpuprof::nvtx
