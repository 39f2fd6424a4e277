// What a name from NVTX, OpenMP or OpenACC has besides its text.
#ifndef GPUPROF_LIB_RECORD_RECORDER_STYLES_H_
#define GPUPROF_LIB_RECORD_RECORDER_STYLES_H_

#include <cstdint>

#include "common/format/records.h"
#include "record/recorder/names.h"

namespace gpuprof::recorder {

// Texts stand as the ids of names.
struct Style {
  format::LabelOrigin origin = format::LabelOrigin::kNvtx;
  uint32_t domain = 0;
  uint32_t category = 0;  // The program's number for it.
  uint32_t has_color = 0;
  uint32_t color = 0;
  uint32_t file = 0;
  uint32_t line = 0;
  uint32_t build_id = 0;
  uint64_t address = 0;
};

// Returns what InternName takes.
inline uint32_t InternStyle(const Style& style) {
  return InternName(BytesOf(style), NameOrigin::kSource);
}

format::Label LabelOf(uint32_t style);

// The name of a construct whose call into its runtime returns to `code`, which
// may be null. `text` must be a constant.
uint32_t NameOfConstruct(format::LabelOrigin origin, const char* text,
                         const void* code);
uint32_t NameOfConstruct(format::LabelOrigin origin, const char* text,
                         const char* file, uint32_t line);

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_STYLES_H_
