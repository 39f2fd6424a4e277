// How to get from a function's registers to its caller's, from the .eh_frame
// that compilers emit also without frame pointers and without -g.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_CALL_FRAME_INFO_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_CALL_FRAME_INFO_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/sources/stacks/memory.h"

namespace gpuprof::stacks {

struct Rule {
  enum Kind : uint8_t {
    kUnchanged,
    kUndefined,
    kAtOffset,  // From the frame's address, like the next.
    kIsOffset,
    kInRegister,  // Plus the offset.
    kAtExpression,
    kIsExpression,
  };

  Kind kind = kUnchanged;
  uint32_t target = 0;
  uint32_t source = 0;
  uint64_t offset = 0;
  std::string expression;
};

struct FrameRules {
  // `index` is the address of the binary's .eh_frame_hdr.
  static std::optional<FrameRules> At(uint64_t pc, uint64_t index,
                                      CachedMemory& memory);

  Rule frame_address;
  std::vector<Rule> registers;
  uint32_t return_register = 0;
  bool of_signal = false;  // Its caller was interrupted, and made no call.
};

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_CALL_FRAME_INFO_H_
