#include "record/sources/nvtx/events.h"

#include <algorithm>
#include <cstring>

#include "common/format/pytorch_operators.h"
#include "record/sources/nvtx/pytorch.h"

namespace gpuprof::nvtx {
namespace {

using recorder::NameOrigin;
using recorder::Number;
using recorder::Style;

Number NumberOf(const nvtxEventAttributes_t& attributes) {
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

uint32_t Restyled(uint32_t domain, const nvtxEventAttributes_t& attributes) {
  const bool colored = attributes.colorType == NVTX_COLOR_ARGB;
  if (!colored && attributes.category == 0) return domain;
  auto style = recorder::StructOf<Style>(domain);
  style.category = attributes.category;
  style.has_color = colored ? 1 : 0;
  style.color = colored ? attributes.color : 0;
  const uint32_t id =
      recorder::InternName(recorder::BytesOf(style), NameOrigin::kComputed);
  return id == recorder::kOverflowName ? domain : id;
}

}  // namespace

nvtxDomainHandle_t CreateDomain(absl::string_view name) {
  return HandleOf<nvtxDomainHandle_t>(recorder::InternStyle(
      {.domain = recorder::InternName(name, NameOrigin::kSource)}));
}

uint32_t StyleOfDefaultDomain() {
  static constinit std::atomic<uint32_t> unnamed = 0;
  if (unnamed == 0) unnamed = IdOf(CreateDomain("nvtx"));
  return unnamed;
}

absl::string_view Narrow(const wchar_t* wide, absl::Span<char> bytes) {
  size_t size = 0;
  for (; wide != nullptr && *wide != 0 && size + 4 <= bytes.size(); ++wide) {
    auto code = static_cast<uint32_t>(static_cast<char32_t>(*wide));
    if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) code = 0xFFFD;
    constexpr uint8_t kLeads[] = {0, 0xC0, 0xE0, 0xF0};
    const int more = code < 0x80      ? 0
                     : code < 0x800   ? 1
                     : code < 0x10000 ? 2
                                      : 3;
    bytes[size++] = static_cast<char>(kLeads[more] | code >> (6 * more));
    for (int i = more - 1; i >= 0; --i) {
      bytes[size++] = static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
    }
  }
  return {bytes.data(), size};
}

Event Event::Of(uint32_t style, absl::string_view text) {
  const absl::string_view name = format::WithoutSerialNumbers(text);
  if (!recorder::WantsName(name)) return {};
  if (name.size() != text.size()) {
    if (const uint32_t id = NameOfOperator(name, text.substr(name.size()))) {
      return {id};
    }
  }
  return {recorder::InternName(name, NameOrigin::kComputed, style)};
}

Event Event::Of(uint32_t style, const nvtxEventAttributes_t* attributes) {
  if (!AnyWanted()) return {};
  nvtxEventAttributes_t padded;
  if (attributes == nullptr || attributes->size < sizeof(padded)) [[unlikely]] {
    padded = {};
    if (attributes != nullptr) {
      std::memcpy(&padded, attributes, attributes->size);
    }
    attributes = &padded;
  }
  style = Restyled(style, *attributes);
  Event event;
  if (attributes->messageType == NVTX_MESSAGE_TYPE_REGISTERED) {
    event.name = IdOf(attributes->message.registered);
  }
  if (recorder::StyleOf(event.name) != style &&
      event.name != recorder::kOverflowName) {
    event =
        WithText(attributes->messageType, attributes->message,
                 [style](absl::string_view text) { return Of(style, text); });
  }
  const auto [kind, bits] = NumberOf(*attributes);
  return {event.name, kind, bits};
}

}  // namespace gpuprof::nvtx
