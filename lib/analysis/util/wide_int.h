// The 128-bit integer type of every sum over threads, GPUs or processes.
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_WIDE_INT_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_WIDE_INT_H_

#include <cmath>
#include <cstdint>
#include <string>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace gpuprof::analysis {

// 64 bits are too few: the summed time of 8,192 ranks exceeds 2^63 ns in 13
// days.
using WideInt = __int128_t;

// Rounds to the nearest integer. Returns zero for a value that is not finite or
// is out of range, which only a forged trace file produces.
inline WideInt NearestInt(double value) {
  return std::abs(value) < 0x1p120 ? static_cast<WideInt>(std::round(value))
                                   : 0;
}

// Formats the value in decimal, without separators.
inline std::string DecimalText(WideInt value) {
  const auto narrow = static_cast<int64_t>(value);
  return narrow == value ? absl::StrCat(narrow)
                         : absl::StrFormat("%d", absl::int128(value));
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_WIDE_INT_H_
