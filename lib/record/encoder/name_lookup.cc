// Decodes the Style of a name, which is stored as the raw bytes of another
// name.
#include "record/encoder/name_lookup.h"

#include <string>

#include "absl/strings/match.h"
#include "common/format/comm_event.h"

namespace gpuprof::recorder {

std::optional<Style> NameLookup::FindStyle(uint32_t id) const {
  const uint32_t style_id = StyleId(id);
  if (style_id == 0) return std::nullopt;
  Style style;
  const absl::string_view bytes = Text(style_id);
  if (bytes.size() == sizeof(style)) {
    bytes.copy(reinterpret_cast<char*>(&style), sizeof(style));
  }
  return style;
}

std::optional<format::Label> NameLookup::LabelOf(uint32_t id) const {
  const std::optional<Style> style = FindStyle(id);
  if (!style) return std::nullopt;
  format::Label label = {.origin = style->origin,
                         .domain = std::string(Text(style->domain)),
                         .file = std::string(Text(style->file)),
                         .line = style->line,
                         .address = style->address,
                         .build_id = std::string(Text(style->build_id))};
  if (style->has_color != 0) label.color = style->color;
  if (style->category != 0) {
    const uint32_t name = CategoryName(style->domain, style->category);
    label.category =
        name != 0 ? std::string(Text(name)) : std::to_string(style->category);
  }
  return label;
}

bool NameLookup::IsCommunicationCall(uint32_t id) const {
  const std::optional<Style> style = FindStyle(id);
  if (!style) return false;
  const absl::string_view domain = Text(style->domain);
  return domain == format::kNcclDomain || domain == format::kTorchDomain ||
         (domain == format::kMpiDomain && absl::StartsWith(Text(id), "MPI_"));
}

}  // namespace gpuprof::recorder
