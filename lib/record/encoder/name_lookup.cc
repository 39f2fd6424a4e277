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
  // A label's location becomes part of the name in reports, so that of one of
  // gpuprof's own scopes is stored separately.
  const bool is_own = style->origin == format::LabelOrigin::kGpuprof;
  if (is_own && style->domain == 0) return std::nullopt;
  format::Label label = {.origin = style->origin,
                         .domain = std::string(Text(style->domain)),
                         .file = std::string(Text(is_own ? 0 : style->file)),
                         .line = is_own ? 0 : style->line,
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

format::NameId NameLookup::AddTo(format::ChunkNames& chunk, uint32_t id) const {
  // A name with a label gets its own entry, even if another has the same text.
  const std::optional<format::Label> label = LabelOf(id);
  const format::NameId name =
      label ? chunk.Add(Text(id), *label) : chunk.Intern(Text(id));
  if (const std::optional<Style> style = FindStyle(id);
      style && style->origin == format::LabelOrigin::kGpuprof &&
      style->file != 0) {
    chunk.AddLocation(name, Text(style->file), style->line);
  }
  return name;
}

bool NameLookup::IsCommunicationCall(uint32_t id) const {
  const std::optional<Style> style = FindStyle(id);
  if (!style) return false;
  const absl::string_view domain = Text(style->domain);
  return domain == format::kNcclDomain || domain == format::kTorchDomain ||
         (domain == format::kMpiDomain && absl::StartsWith(Text(id), "MPI_"));
}

}  // namespace gpuprof::recorder
