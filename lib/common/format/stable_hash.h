// A hash function that gives the same result in every process and every run,
// which absl::Hash does not. It derives ids on which ranks must agree.
#ifndef GPUPROF_LIB_COMMON_FORMAT_STABLE_HASH_H_
#define GPUPROF_LIB_COMMON_FORMAT_STABLE_HASH_H_

#include <cstdint>

namespace gpuprof::format {

// Combines two ids into one. The order of the arguments matters.
constexpr uint64_t MixIds(uint64_t first, uint64_t second) {
  // The two constants are from SplitMix64.
  uint64_t mixed = first * 0x9E3779B97F4A7C15 + second + 1;
  mixed = (mixed ^ mixed >> 31) * 0xBF58476D1CE4E5B9;
  return mixed ^ mixed >> 29;
}

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_STABLE_HASH_H_
