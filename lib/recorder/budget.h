// How the `buffer` option is shared out. The last eighth is for the chunk that
// the drain thread is filling, and for its compressor.
#ifndef GPUPROF_LIB_RECORDER_BUDGET_H_
#define GPUPROF_LIB_RECORDER_BUDGET_H_

#include <algorithm>
#include <cstdint>

#include "gpuprof/options.hpp"

namespace gpuprof::recorder {

inline uint64_t QueueBytes(const Options& options) {
  return options.buffer / 4 * 3;
}

// For chunks that wait for the disk.
inline uint64_t BacklogBytes(const Options& options) {
  return std::max<uint64_t>(options.buffer / 8, 1U << 20);
}

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORDER_BUDGET_H_
