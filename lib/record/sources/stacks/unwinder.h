// Finds the callers in a copy of a thread's registers and stack. Libraries for
// this take the loader's lock, or read memory that dlclose may unmap.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_UNWINDER_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_UNWINDER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "record/sources/stacks/code_map.h"
#include "record/sources/stacks/call_frame_info.h"
#include "record/sources/stacks/registers.h"

namespace gpuprof::stacks {

struct Unwound {
  std::vector<Address> stack;  // Innermost first, each within an instruction.
  bool cut = true;
  // A ring's sample can fall into the handler of the thread's timer.
  bool in_own_handler = false;
  uint64_t bytes = 0;  // From the stack pointer to the outermost frame.
};

class Unwinder {
 public:
  void BeginBatch() { code_.BeginBatch(); }
  Unwound Unwind(Registers registers, absl::string_view stack,
                 uint64_t stack_address);

 private:
  const std::optional<FrameRules>& RulesAt(const Address& address);

  CodeMap code_;
  uint64_t unloads_ = 0;
  CachedMemory memory_;
  absl::flat_hash_map<uint64_t, std::optional<FrameRules>> rules_;
};

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_UNWINDER_H_
