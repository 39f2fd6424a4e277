// Formats numbers with their units for people, in tables and in messages.
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_FORMAT_UNITS_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_FORMAT_UNITS_H_

#include <cstdint>
#include <string>

#include "analysis/framework/table.h"

namespace gpuprof::analysis {

// Formats a cell as in "1.25 ms", "12,000", "3.50 MiB" or "11.2 GB/s". A
// missing cell becomes "-", and text is returned unchanged.
std::string Readable(const Cell& cell, Unit unit);

// Shorthands for Readable() with a duration, a size and a fraction.
inline std::string Time(WideInt ns) { return Readable(ns, Unit::kNs); }
inline std::string Size(WideInt bytes) {
  return Readable(Number(bytes), Unit::kBytes);
}
inline std::string Percent(WideInt part, WideInt whole) {
  return Readable(Ratio(part, whole), Unit::kShare);
}
// Formats a count with its noun, as in "1 copy" or "1,200 copies".
std::string Counted(uint64_t count, absl::string_view singular,
                    absl::string_view plural);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_FORMAT_UNITS_H_
