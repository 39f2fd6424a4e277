// A style holds the attributes that a name has besides
// its text: domain, category, color and source location. Styles are interned in
// the name table (names.h), so an event still needs only one name id.
#ifndef GPUPROF_LIB_RECORD_RECORDER_STYLES_H_
#define GPUPROF_LIB_RECORD_RECORDER_STYLES_H_

#include <cstdint>

#include "common/format/records.h"
#include "record/encoder/name_lookup.h"
#include "record/recorder/names.h"

namespace gpuprof::recorder {

// Returns the id to pass as the `style` argument of InternName.
inline uint32_t InternStyle(const Style& style) {
  return InternName(BytesOf(style), NameOrigin::kSource);
}

// The domain of the name `id`. It is "gpuprof" for a name without one.
absl::string_view DomainOf(uint32_t id);
// Whether the name came through gpuprof's own API, or Kokkos.
bool IsOwnName(uint32_t id);

// The names of this process.
const NameLookup& ProcessNames();

// Returns the name id for an OpenMP or OpenACC construct. `origin` is kOpenMp
// or kOpenAcc, and `text` is the construct's name. `code` is the return address
// of the construct's call into the runtime, and may be null. `text` must be a
// string literal, because its address is used as a cache key. The second
// overload is for a known source file and line.
uint32_t NameOfConstruct(format::LabelOrigin origin, const char* text,
                         const void* code);
uint32_t NameOfConstruct(format::LabelOrigin origin, const char* text,
                         const char* file, uint32_t line);

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_STYLES_H_
