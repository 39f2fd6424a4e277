// Unwinds a copy of a thread's registers and stack with DWARF call frame
// information. gpuprof has its own unwinder because libunwind and libgcc take
// the dynamic loader's lock, or read memory that dlclose may unmap.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_UNWINDER_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_UNWINDER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "record/sources/stacks/call_frame_info.h"
#include "record/sources/stacks/code_map.h"
#include "record/sources/stacks/registers.h"

namespace gpuprof::stacks {

struct UnwindResult {
  // Innermost frame first. A caller's address is the return address - 1, so
  // that it lies within the call instruction.
  std::vector<Address> stack;
  // Whether unwinding stopped before the outermost frame.
  bool cut = true;
  // Whether the sample hit gpuprof's own signal handler, which a sample from a
  // perf ring buffer can do.
  bool in_own_handler = false;
  // The stack size from the stack pointer to the outermost frame.
  uint64_t bytes = 0;
};

// The sampler thread (sample_source.cc) has one. Caches the unwind rules by
// address. Not thread-safe.
class Unwinder {
 public:
  // Call before each batch of samples, so that unloaded libraries are noticed.
  void BeginBatch() { code_.BeginBatch(); }
  // `stack` is a copy of the memory that starts at `stack_address`.
  UnwindResult Unwind(Registers registers, absl::string_view stack,
                      uint64_t stack_address);

 private:
  const std::optional<FrameRules>& RulesAt(const Address& address);

  CodeMap code_;
  // The value of code_.unloads() for which the caches are valid.
  uint64_t unloads_ = 0;
  CachedMemory memory_;
  absl::flat_hash_map<uint64_t, std::optional<FrameRules>> rules_;
};

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_UNWINDER_H_
