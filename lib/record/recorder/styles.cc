#include "record/recorder/styles.h"

#include <string>

#include "common/os/loaded_objects.h"

namespace gpuprof::recorder {
namespace {

uint32_t Intern(absl::string_view text, uint32_t style = 0) {
  return InternName(text, NameOrigin::kSource, style);
}

Style StyleOfRuntime(format::LabelOrigin origin) {
  return {origin, Intern(origin == format::LabelOrigin::kOpenMp ? "openmp"
                                                                : "openacc")};
}

}  // namespace

format::Label LabelOf(uint32_t style) {
  const auto in = StructOf<Style>(style);
  format::Label label = {.origin = in.origin,
                         .domain = std::string(NameText(in.domain)),
                         .file = std::string(NameText(in.file)),
                         .line = in.line,
                         .address = in.address,
                         .build_id = std::string(NameText(in.build_id))};
  if (in.has_color != 0) label.color = in.color;
  if (in.category != 0) {
    const uint32_t name =
        AliasOf({AliasKey::kCategory, in.domain, in.category});
    label.category =
        name != 0 ? std::string(NameText(name)) : std::to_string(in.category);
  }
  return label;
}

uint32_t NameOfConstruct(format::LabelOrigin origin, const char* text,
                         const void* code) {
  const auto address = reinterpret_cast<uintptr_t>(code);
  // This library is far smaller than 4 GiB.
  const AliasKey key = {
      AliasKey::kCode, static_cast<uint32_t>(reinterpret_cast<uintptr_t>(text)),
      address};
  if (const uint32_t known = AliasOf(key)) return known;
  Style style = StyleOfRuntime(origin);
  if (const std::optional<common::LoadedObject> object = common::ObjectWith(code)) {
    common::LoadedObject::PathBuffer buffer;
    style.file = Intern(object->AbsolutePath(buffer));
    style.build_id = Intern(object->BuildId());
    // One less is within the call, and so of its line.
    style.address = address - object->bias() - 1;
  }
  const uint32_t name = Intern(text, InternStyle(style));
  SetAlias(key, name);
  return name;
}

uint32_t NameOfConstruct(format::LabelOrigin origin, const char* text,
                         const char* file, uint32_t line) {
  Style style = StyleOfRuntime(origin);
  style.file = Intern(file);
  style.line = line;
  return Intern(text, InternStyle(style));
}

}  // namespace gpuprof::recorder
