// Numbers as people read them.
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_FORMAT_UNITS_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_FORMAT_UNITS_H_

#include <cstdint>
#include <string>

#include "analysis/framework/table.h"

namespace gpuprof::analysis {

// As in "1.25 ms", "12,000", "3.50 MiB" or "11.2 GB/s". Missing is "-", and
// text stays as it is.
std::string Readable(const Cell& cell, Unit unit);

inline std::string Time(WideInt ns) { return Readable(ns, Unit::kNs); }
inline std::string Size(WideInt bytes) {
  return Readable(Number(bytes), Unit::kBytes);
}
inline std::string Percent(WideInt part, WideInt whole) {
  return Readable(Ratio(part, whole), Unit::kShare);
}
// As in "1 copy" or "1,200 copies".
std::string Counted(uint64_t count, absl::string_view one,
                    absl::string_view many);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_FORMAT_UNITS_H_
