// Parsers that the importers share for numbers, and for other tools' names and
// codes of copy kinds and memory kinds.
#ifndef GPUPROF_LIB_READER_IMPORT_TEXT_PARSE_H_
#define GPUPROF_LIB_READER_IMPORT_TEXT_PARSE_H_

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "common/format/records.h"

namespace gpuprof::reader {

// The names that nvprof and Kineto use, indexed by format::MemoryKind.
inline constexpr absl::string_view kMemoryKindNames[] = {
    "Unknown", "Pageable", "Pinned",        "Device",
    "Array",   "Managed",  "Device Static", "Managed Static"};

// Converts a number to an enum that uses the same numbering as the file. A
// number above `last` becomes the enum's first value.
template <typename Enum>
Enum EnumFromNumber(uint32_t number, Enum last) {
  return number <= static_cast<uint32_t>(last) ? static_cast<Enum>(number)
                                               : Enum();
}

// Parses a name such as "HtoD", ignoring case. Returns kUnknown for others.
format::CopyKind ParseCopyKind(absl::string_view name);
// Converts a CUpti_ActivityMemcpyKind, or one of the values that Nsight Systems
// adds for unified-memory migrations.
format::CopyKind CopyKindFromCupti(uint32_t number);
// Parses a name such as "Pageable", ignoring case. Returns kUnknown for others.
format::MemoryKind ParseMemoryKind(absl::string_view name);

// Sets the source and destination device from the copy's kind: kNoId for the
// host side, and the GPU that ran the copy for a device side that is not set
// yet. Does nothing for copies between two GPUs or of unknown kind.
void InferCopyDevices(format::Copy& copy);

// Parses an integer. Also accepts integral values such as "3.0" or "1e3".
std::optional<int64_t> ParseInteger(absl::string_view text);
// Parses the digits that directly follow the first `marker` in the text.
std::optional<uint32_t> NumberAfter(absl::string_view text,
                                    absl::string_view marker);
// Returns round(number * scale) for a decimal number, or nullopt if the text is
// not a number or the result is out of range.
std::optional<int64_t> ParseScaled(absl::string_view text, int64_t scale);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_IMPORT_TEXT_PARSE_H_
