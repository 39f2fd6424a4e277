// Parses DWARF call frame information (CFI), which says how to recover a
// caller's registers from those of the callee. It comes from .eh_frame, which
// compilers emit even without frame pointers and without -g. Unwinder
// (unwinder.h) calls FrameRules::At for each frame.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_CALL_FRAME_INFO_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_CALL_FRAME_INFO_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/sources/stacks/memory.h"

namespace gpuprof::stacks {

// How to compute one register of the caller, or the canonical frame address
// (CFA). See DWARF 5, section 6.4.1.
struct Rule {
  enum Kind : uint8_t {
    kSameValue,      // The same as in the callee.
    kUndefined,      // Not recoverable.
    kOffset,         // *(CFA + offset)
    kValOffset,      // CFA + offset
    kRegister,       // Register `source` + offset
    kExpression,     // *expression
    kValExpression,  // expression
  };

  Kind kind = kSameValue;
  uint32_t target = 0;  // The DWARF number of the register to recover.
  uint32_t source = 0;
  uint64_t offset = 0;     // Two's complement if negative.
  std::string expression;  // DW_OP_* bytecode.
};

// The row of the CFI table for one instruction address.
struct FrameRules {
  // `eh_frame_hdr` is the address of that section in the binary that contains
  // `pc`, or zero. Returns nullopt if no frame description entry (FDE) covers
  // `pc`, or if the CFI is malformed or unsupported.
  static std::optional<FrameRules> At(uint64_t pc, uint64_t eh_frame_hdr,
                                      CachedMemory& memory);

  Rule cfa;
  std::vector<Rule> registers;  // Omits kSameValue rules.
  // The register that holds the return address.
  uint32_t return_register = 0;
  // In a signal frame, the return address is the interrupted instruction, and
  // not the instruction after a call.
  bool is_signal_frame = false;
};

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_CALL_FRAME_INFO_H_
