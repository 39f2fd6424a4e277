// How other tools write copies and numbers.
#ifndef GPUPROF_LIB_READER_IMPORT_TEXT_SPELLINGS_H_
#define GPUPROF_LIB_READER_IMPORT_TEXT_SPELLINGS_H_

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "common/format/records.h"

namespace gpuprof::reader {

inline constexpr absl::string_view kMemoryKindNames[] = {
    "Unknown", "Pageable", "Pinned",        "Device",
    "Array",   "Managed",  "Device Static", "Managed Static"};

// For an enum that the file numbers as we do. Any past `last` becomes the first
// value.
template <typename Enum>
Enum EnumNumbered(uint32_t number, Enum last) {
  return number <= static_cast<uint32_t>(last) ? static_cast<Enum>(number)
                                               : Enum();
}

// Of a word like "HtoD".
format::CopyKind CopyKindNamed(absl::string_view name);
// Of CUPTI's number, which Nsight Systems extends for migrations.
format::CopyKind CopyKindNumbered(uint32_t number);
// Of a word like "Pageable".
format::MemoryKind MemoryKindNamed(absl::string_view name);

// Sets each end to the host or to the copy's own GPU, as its kind says. An end
// that the kind leaves open keeps what it has.
void SettleEnds(format::Copy& copy);

// Also takes a whole number that is written as a real.
std::optional<int64_t> IntegerIn(absl::string_view text);
// The digits that follow the first `marker` in the text.
std::optional<uint32_t> NumberAfter(absl::string_view text,
                                    absl::string_view marker);
// A decimal number times `scale`, to the nearest whole one.
std::optional<int64_t> ScaledIn(absl::string_view text, int64_t scale);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_IMPORT_TEXT_SPELLINGS_H_
