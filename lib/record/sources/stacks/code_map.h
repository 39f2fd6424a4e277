// Which binary lies at an address. It never asks the loader, whose lock a fork
// would leave held in the child.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_CODE_MAP_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_CODE_MAP_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "common/format/record_chunk.h"

namespace gpuprof::stacks {

// A stretch of executable memory. Generated code has only its ends.
struct Code {
  uint64_t begin = 0;
  uint64_t end = 0;
  std::string path;
  std::string build_id;
  uint64_t bias = 0;         // What was added to the file's addresses.
  uint64_t frame_index = 0;  // Where its .eh_frame_hdr lies, or zero.
};

struct Address {
  std::shared_ptr<const Code> code;  // Null if there is none.
  uint64_t value = 0;
};

// `stack` has the innermost first. Returns the row of that one.
uint32_t AddStack(absl::Span<const Address> stack, format::RecordChunk& chunk);

class CodeMap {
 public:
  // Call it before each batch of addresses, to notice dlclose.
  void BeginBatch() { ++batch_; }
  Address Find(uint64_t address);

  // It grows whenever code is found to have gone.
  [[nodiscard]] uint64_t unloads() const { return unloads_; }

 private:
  struct Entry {
    std::shared_ptr<const Code> code;
    std::string line;  // In /proc/self/maps.
    uint64_t base = 0;
    std::string head;  // The bytes there.
    uint64_t checked_in = 0;
    bool gone = false;
  };

  Entry* EntryAt(uint64_t address);
  void Reread();

  std::vector<Entry> entries_;
  uint64_t batch_ = 1;
  uint64_t unloads_ = 0;
  int64_t may_reread_ns_ = 0;
};

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_CODE_MAP_H_
