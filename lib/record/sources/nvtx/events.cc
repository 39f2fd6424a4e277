// Converts the message and attributes of an NVTX call into an Event: a name id
// and an optional numeric payload. Names are interned, which means stored once
// in the process's name table, together with a style that holds their domain,
// category and color.
#include "record/sources/nvtx/events.h"

#include <cstring>

#include "common/format/pytorch_operators.h"
#include "record/sources/nvtx/pytorch.h"

namespace gpuprof::nvtx {
namespace {

using recorder::NameOrigin;
using recorder::Number;
using recorder::Style;

Number NumericPayload(const nvtxEventAttributes_t& attributes) {
  const auto& value = attributes.payload;
  switch (attributes.payloadType) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64:
      return value.llValue >= 0
                 ? Number::Integer(value.llValue)
                 : Number::Real(static_cast<double>(value.ullValue));
    case NVTX_PAYLOAD_TYPE_INT64:
      return Number::Integer(value.llValue);
    case NVTX_PAYLOAD_TYPE_DOUBLE:
      return Number::Real(value.dValue);
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32:
      return Number::Integer(value.uiValue);
    case NVTX_PAYLOAD_TYPE_INT32:
      return Number::Integer(value.iValue);
    case NVTX_PAYLOAD_TYPE_FLOAT:
      return Number::Real(value.fValue);
    default:
      return {};
  }
}

// Returns the domain's style with the event's category and color added, or the
// domain's style itself if the name table is full.
uint32_t EventStyle(uint32_t domain, const nvtxEventAttributes_t& attributes) {
  const bool has_color = attributes.colorType == NVTX_COLOR_ARGB;
  if (!has_color && attributes.category == 0) return domain;
  auto style = recorder::StructOf<Style>(domain);
  style.category = attributes.category;
  style.has_color = has_color ? 1 : 0;
  style.color = has_color ? attributes.color : 0;
  const uint32_t id =
      recorder::InternName(recorder::BytesOf(style), NameOrigin::kComputed);
  return id == recorder::kOverflowName ? domain : id;
}

}  // namespace

nvtxDomainHandle_t CreateDomain(absl::string_view name) {
  return HandleOf<nvtxDomainHandle_t>(recorder::InternStyle(
      {.domain = recorder::InternName(name, NameOrigin::kSource)}));
}

uint32_t DefaultDomainStyle() {
  static constinit std::atomic<uint32_t> style = 0;
  if (style == 0) style = IdOf(CreateDomain("nvtx"));
  return style;
}

absl::string_view ToUtf8(const wchar_t* wide, absl::Span<char> bytes) {
  size_t size = 0;
  for (; wide != nullptr && *wide != 0 && size + 4 <= bytes.size(); ++wide) {
    auto code = static_cast<uint32_t>(static_cast<char32_t>(*wide));
    // Invalid code points and surrogates become the replacement character.
    if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) code = 0xFFFD;
    constexpr uint8_t kLeadBytes[] = {0, 0xC0, 0xE0, 0xF0};
    const int trailing = code < 0x80      ? 0
                         : code < 0x800   ? 1
                         : code < 0x10000 ? 2
                                          : 3;
    bytes[size++] =
        static_cast<char>(kLeadBytes[trailing] | code >> (6 * trailing));
    for (int i = trailing - 1; i >= 0; --i) {
      bytes[size++] = static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
    }
  }
  return {bytes.data(), size};
}

Event Event::Create(uint32_t style, absl::string_view text) {
  // PyTorch appends ", seq = 7" and the like to its ranges, which would make
  // every name unique. So that suffix is removed. A range that had one may be a
  // PyTorch operator, which InternOperator decides.
  const absl::string_view name = format::WithoutSerialNumbers(text);
  if (!recorder::WantsName(name)) return {};
  if (name.size() != text.size()) {
    if (const uint32_t id = InternOperator(name, text.substr(name.size()))) {
      return {id};
    }
  }
  return {recorder::InternName(name, NameOrigin::kComputed, style)};
}

Event Event::Create(uint32_t style, const nvtxEventAttributes_t* attributes) {
  if (!ShouldRecord()) return {};
  // The caller may pass null or a shorter struct. Missing fields read as zero.
  nvtxEventAttributes_t padded;
  if (attributes == nullptr || attributes->size < sizeof(padded)) [[unlikely]] {
    padded = {};
    if (attributes != nullptr) {
      std::memcpy(&padded, attributes, attributes->size);
    }
    attributes = &padded;
  }
  style = EventStyle(style, *attributes);
  Event event;
  if (attributes->messageType == NVTX_MESSAGE_TYPE_REGISTERED) {
    event.name = IdOf(attributes->message.registered);
  }
  // A registered string is used as it is if it already has the right style.
  // Otherwise the text is interned.
  if (recorder::StyleOf(event.name) != style &&
      event.name != recorder::kOverflowName) {
    event = WithText(
        attributes->messageType, attributes->message,
        [style](absl::string_view text) { return Create(style, text); });
  }
  const auto [kind, bits] = NumericPayload(*attributes);
  return {event.name, kind, bits};
}

}  // namespace gpuprof::nvtx
