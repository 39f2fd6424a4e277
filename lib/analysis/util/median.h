// The exact median of values that fit in memory.
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_MEDIAN_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_MEDIAN_H_

#include <numeric>
#include <vector>

#include "absl/algorithm/container.h"

namespace gpuprof::analysis {

// `values` must not be empty.
template <typename Value>
Value Median(std::vector<Value> values) {
  absl::c_sort(values);
  return std::midpoint(values[(values.size() - 1) / 2],
                       values[values.size() / 2]);
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_MEDIAN_H_
