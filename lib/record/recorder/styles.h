// A style holds the attributes that an NVTX, OpenMP or OpenACC name has besides
// its text: domain, category, color and source location. Styles are interned in
// the name table (names.h), so an event still needs only one name id.
#ifndef GPUPROF_LIB_RECORD_RECORDER_STYLES_H_
#define GPUPROF_LIB_RECORD_RECORDER_STYLES_H_

#include <cstdint>

#include "common/format/records.h"
#include "record/recorder/names.h"

namespace gpuprof::recorder {

// `domain`, `file` and `build_id` are ids from InternName. The struct is
// interned as raw bytes, so it must have no padding.
struct Style {
  format::LabelOrigin origin = format::LabelOrigin::kNvtx;
  uint32_t domain = 0;
  uint32_t category = 0;  // The program's NVTX category number.
  uint32_t has_color = 0;
  uint32_t color = 0;
  uint32_t file = 0;
  uint32_t line = 0;
  uint32_t build_id = 0;
  uint64_t address = 0;  // The call's address within the binary `file`.
};

// Returns the id to pass as the `style` argument of InternName.
inline uint32_t InternStyle(const Style& style) {
  return InternName(BytesOf(style), NameOrigin::kSource);
}

// Converts the style with id `style` into the form that a trace stores.
format::Label LabelOf(uint32_t style);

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
