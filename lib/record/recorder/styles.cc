// Handles styles, the attributes that a name has besides its text, such as an
// NVTX domain and color or a source location. Lets the encoder look up names
// and their styles, and creates the names of OpenMP and OpenACC constructs,
// whose style holds their location in the code.
#include "record/recorder/styles.h"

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

class NameTableLookup final : public NameLookup {
 public:
  [[nodiscard]] absl::string_view Text(uint32_t id) const override {
    return NameText(id);
  }
  [[nodiscard]] uint32_t StyleId(uint32_t id) const override {
    return StyleOf(id);
  }
  [[nodiscard]] uint32_t CategoryName(uint32_t domain,
                                      uint32_t category) const override {
    return AliasOf({AliasKey::kCategory, domain, category});
  }
};

}  // namespace

absl::string_view DomainOf(uint32_t id) {
  const uint32_t domain = StructOf<Style>(StyleOf(id)).domain;
  return domain == 0 ? "gpuprof" : NameText(domain);
}

bool IsOwnName(uint32_t id) {
  return StyleOf(id) == 0 ||
         StructOf<Style>(StyleOf(id)).origin == format::LabelOrigin::kGpuprof;
}

const NameLookup& ProcessNames() {
  static constexpr NameTableLookup kNames;
  return kNames;
}

uint32_t NameOfConstruct(format::LabelOrigin origin, const char* text,
                         const void* code) {
  const auto address = reinterpret_cast<uintptr_t>(code);
  // The low 32 bits of its address identify `text`, because the literal is in
  // libgpuprof.so, which is far smaller than 4 GiB.
  const AliasKey key = {
      AliasKey::kCode, static_cast<uint32_t>(reinterpret_cast<uintptr_t>(text)),
      address};
  if (const uint32_t known = AliasOf(key)) return known;
  Style style = StyleOfRuntime(origin);
  if (const auto object = common::ObjectContaining(code)) {
    common::LoadedObject::PathBuffer buffer;
    style.file = Intern(object->AbsolutePath(buffer));
    style.build_id = Intern(object->BuildId());
    // The return address minus one is inside the call instruction, and so
    // symbolizes to the line of the call.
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
