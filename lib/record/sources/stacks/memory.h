// Reads this process's memory and its files in /proc. Memory goes through the
// kernel, so that an address that is unmapped meanwhile is no fault.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_MEMORY_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"

namespace gpuprof::stacks {

// Returns how many bytes there were. Safe in a signal handler, but for errno.
size_t CopyOwnMemory(uint32_t tid, uint64_t address, void* to, size_t size);
// It is shorter where the memory ends.
std::string ReadOwnMemory(uint64_t address, size_t size);

// For memory that does not change.
class CachedMemory {
 public:
  std::string Read(uint64_t address, size_t size);
  void Forget() { pages_.clear(); }

 private:
  absl::flat_hash_map<uint64_t, std::string> pages_;
};

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_MEMORY_H_
