// Splits the memory budget of the `buffer` option three ways: the queues in
// which the program's threads record events, the drain thread, which compresses
// those events into chunks, and the write queue, in which chunks wait for the
// disk.
#ifndef GPUPROF_LIB_RECORD_RECORDER_BUDGET_H_
#define GPUPROF_LIB_RECORD_RECORDER_BUDGET_H_

#include <algorithm>
#include <cstdint>

#include "gpuprof/options.hpp"

namespace gpuprof::recorder {

// The budget for compressed chunks that wait for the disk.
inline uint64_t WriteQueueBytes(const Options& options) {
  return std::max<uint64_t>(options.buffer / 8, 1U << 20);
}

// The budget for all thread queues together: what remains of `buffer` after the
// write queue and the drain thread, but at least half of `buffer`.
inline uint64_t ThreadQueueBytes(const Options& options) {
  // Covers the chunk being filled, its encoded and compressed copies, the
  // compressor's state and the library's code.
  constexpr uint64_t kDrainBytes = 6U << 20;
  const uint64_t others = WriteQueueBytes(options) + kDrainBytes;
  return options.buffer - std::min(others, options.buffer / 2);
}

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_BUDGET_H_
