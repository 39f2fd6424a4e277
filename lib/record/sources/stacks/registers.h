// A thread's general-purpose registers, indexed by DWARF register number, for
// unwinding on x86-64 and AArch64.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_REGISTERS_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_REGISTERS_H_

#include <ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace gpuprof::stacks {

#if defined(__x86_64__)
inline constexpr size_t kNumRegisters = 17;
inline constexpr size_t kStackPointer = 7;
// The ABI lets a function keep data this far below the stack pointer.
inline constexpr size_t kRedZoneBytes = 128;
#else
inline constexpr size_t kNumRegisters = 32;
inline constexpr size_t kStackPointer = 31;
inline constexpr size_t kRedZoneBytes = 0;
#endif

struct Registers {
  // Extracts the registers from a signal handler's context.
  static Registers FromContext(const ucontext_t& context) {
    Registers registers;
#if defined(__x86_64__)
    constexpr std::array<int, kNumRegisters> kIndices = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
        REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
        REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (size_t i = 0; i < kNumRegisters; ++i) {
      registers.values[i] = context.uc_mcontext.gregs[kIndices[i]];
    }
    registers.pc = context.uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
    for (size_t i = 0; i < kStackPointer; ++i) {
      registers.values[i] = context.uc_mcontext.regs[i];
    }
    registers.values[kStackPointer] = context.uc_mcontext.sp;
    registers.pc = context.uc_mcontext.pc;
#endif
    return registers;
  }

  std::array<uint64_t, kNumRegisters> values = {};
  uint64_t pc = 0;
};

// Whether CPU sampling supports this architecture.
#if defined(__x86_64__) || defined(__aarch64__)
inline constexpr bool kIsSupportedCpu = true;
#else
inline constexpr bool kIsSupportedCpu = false;
#endif

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_REGISTERS_H_
