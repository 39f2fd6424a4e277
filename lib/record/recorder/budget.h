// How the `buffer` option is shared out.
#ifndef GPUPROF_LIB_RECORD_RECORDER_BUDGET_H_
#define GPUPROF_LIB_RECORD_RECORDER_BUDGET_H_

#include <algorithm>
#include <cstdint>

#include "gpuprof/options.hpp"

namespace gpuprof::recorder {

// For chunks that wait for the disk.
inline uint64_t BacklogBytes(const Options& options) {
  return std::max<uint64_t>(options.buffer / 8, 1U << 20);
}

// What is left, but never less than half.
inline uint64_t QueueBytes(const Options& options) {
  // The chunk being filled, its copies, the compressor and the library's code.
  constexpr uint64_t kDrainBytes = 6U << 20;
  const uint64_t others = BacklogBytes(options) + kDrainBytes;
  return options.buffer - std::min(others, options.buffer / 2);
}

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_BUDGET_H_
