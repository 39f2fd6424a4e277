// Maps code addresses to the binaries that contain them, from /proc/self/maps.
// It never calls the dynamic loader, because a child that is forked meanwhile
// would inherit the loader's lock in the locked state.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_CODE_MAP_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_CODE_MAP_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "common/format/record_chunk.h"

namespace gpuprof::stacks {

// An executable mapping. For JIT-generated code only `begin` and `end` are set.
struct CodeRegion {
  uint64_t begin = 0;
  uint64_t end = 0;
  std::string path;
  std::string build_id;
  // The load bias = address in memory - virtual address in the ELF file.
  uint64_t bias = 0;
  uint64_t eh_frame_hdr = 0;  // The address of that section, or zero.
};

struct PythonLine {
  std::string function;          // Such as "Net.forward (model.py)".
  std::string line;              // Such as "model.py:12".
  std::string line_in_function;  // Such as "model.py:12 in Net.forward".
  // Whether the file belongs to Python's library or to an installed package.
  bool is_library = false;
};

// One frame of a call stack.
struct Address {
  // Null if the mapping is unknown.
  std::shared_ptr<const CodeRegion> code;
  uint64_t value = 0;
  // Where the frame is on the native stack, if it has been unwound.
  uint64_t stack_pointer = 0;
  // Set, in place of `code` and `value`, for a frame of Python code.
  std::shared_ptr<const PythonLine> python;
};

// Adds the frames of `stack`, which lists the innermost first, to the frame
// table of `chunk`, the block of the trace that is being filled. Returns the
// index of the innermost frame.
uint32_t AddStack(absl::Span<const Address> stack, format::RecordChunk& chunk);

// A cache of the process's executable mappings. The CPU sampler's Unwinder and
// CUPTI's RecordDecoder each have one. Not thread-safe.
class CodeMap {
 public:
  // Call before each batch of lookups. Find checks once per batch that a binary
  // has not been unloaded by dlclose.
  void BeginBatch() { ++batch_; }
  // Rereads the mappings if `address` is in none of the cached ones.
  Address Find(uint64_t address);

  // Increases whenever a mapping is found to be gone, which invalidates
  // anything that was cached by address.
  [[nodiscard]] uint64_t unloads() const { return unloads_; }

 private:
  struct Entry {
    std::shared_ptr<const CodeRegion> code;
    std::string line;   // The mapping's line in /proc/self/maps.
    uint64_t base = 0;  // The address of the ELF header, or zero.
    // The first bytes at `base`, to detect an unload.
    std::string head;
    // The last batch in which `head` was compared.
    uint64_t last_check = 0;
    bool is_stale = false;
  };

  Entry* EntryAt(uint64_t address);
  void Reread();

  std::vector<Entry> entries_;
  uint64_t batch_ = 1;
  uint64_t unloads_ = 0;
  int64_t next_reread_ns_ = 0;  // Limits the rate of Reread.
};

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_CODE_MAP_H_
