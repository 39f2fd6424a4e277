// Captures host call stacks in CUDA API callbacks, for the option source_lines,
// and keeps them by correlation id until the call's record is decoded.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_STACKS_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_STACKS_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace gpuprof::cupti {

// The only instance is SharedState::call_stacks: callbacks.cc calls Capture,
// and RecordDecoder calls Find. Thread-safe. It keeps only the most recent
// stacks.
class CallStacks {
 public:
  // Also discards all stored stacks.
  void SetEnabled(bool enabled);

  // Captures the stack of the current thread, which is inside the API call with
  // this correlation id.
  void Capture(uint32_t correlation);
  // Returns the stack, innermost frame first, or an empty vector if none is
  // stored. Each address is the return address - 1, so it lies within the call
  // instruction.
  std::vector<uint64_t> Find(uint32_t correlation);

 private:
  std::atomic<bool> is_enabled_ = false;
  std::mutex mutex_;
  absl::flat_hash_map<uint32_t, std::vector<uint64_t>> stacks_;
  std::deque<uint32_t> oldest_first_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_STACKS_H_
