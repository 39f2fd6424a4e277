// Reads this process's own memory with process_vm_readv, so that reading an
// address that another thread has just unmapped does not crash.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_MEMORY_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"

namespace gpuprof::stacks {

// Returns the number of bytes copied. `tid` is any live thread of this process.
// Async-signal-safe, but may change errno.
size_t CopyOwnMemory(uint32_t tid, uint64_t address, void* to, size_t size);
// Returns fewer than `size` bytes if the mapped memory ends earlier.
std::string ReadOwnMemory(uint64_t address, size_t size);

// ReadOwnMemory with a page cache, for memory that does not change.
class CachedMemory {
 public:
  std::string Read(uint64_t address, size_t size);
  void Clear() { pages_.clear(); }

 private:
  absl::flat_hash_map<uint64_t, std::string> pages_;
};

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_MEMORY_H_
