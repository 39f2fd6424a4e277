// Where the program calls CUDA from, for the option source_lines.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_STACKS_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_STACKS_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace gpuprof::cupti {

class CallStacks {
 public:
  // Forgets all.
  void SetWanted(bool wanted);

  // Of this thread, which is inside that call.
  void Note(uint32_t correlation);
  // Innermost first, and each within its call. Empty if there is none.
  std::vector<uint64_t> Of(uint32_t correlation);

 private:
  std::atomic<bool> wanted_ = false;
  std::mutex mutex_;
  absl::flat_hash_map<uint32_t, std::vector<uint64_t>> stacks_;
  std::deque<uint32_t> oldest_first_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CALL_STACKS_H_
