// Runs a function on a separate 1 MiB stack, for callers that may have little
// stack left. The stack is mapped with a guard area below it, and a short
// assembly routine for x86-64 or AArch64 switches the stack pointer.
#include "record/preload/own_stack.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { kStackBytes = 1 << 20, kGuardBytes = 1 << 16 };

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
// Non-null if a sanitizer is loaded. Sanitizers track each thread's stack, so
// the stack is not switched then.
__attribute__((weak)) void __sanitizer_print_stack_trace(void);
// Calls function(argument) with the stack pointer at `top`.
__attribute__((visibility("hidden"))) void gpuprof_switch_stack(
    void* argument, void (*function)(void*), void* top);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

// The frame pointer lets unwinders continue into the caller's stack.
__asm__(
    ".pushsection .text\n"
    ".p2align 4\n"
    ".globl gpuprof_switch_stack\n"
    ".hidden gpuprof_switch_stack\n"
    ".type gpuprof_switch_stack, %function\n"
    "gpuprof_switch_stack:\n"
    ".cfi_startproc\n"
#if defined(__x86_64__)
    "push %rbp\n"
    ".cfi_def_cfa_offset 16\n"
    ".cfi_offset %rbp, -16\n"
    "mov %rsp, %rbp\n"
    ".cfi_def_cfa_register %rbp\n"
    "mov %rdx, %rsp\n"
    "call *%rsi\n"
    "leave\n"
    ".cfi_def_cfa %rsp, 8\n"
    "ret\n"
#elif defined(__aarch64__)
    "stp x29, x30, [sp, -16]!\n"
    ".cfi_def_cfa_offset 16\n"
    ".cfi_offset 29, -16\n"
    ".cfi_offset 30, -8\n"
    "mov x29, sp\n"
    ".cfi_def_cfa_register 29\n"
    "mov sp, x2\n"
    "blr x1\n"
    "mov sp, x29\n"
    "ldp x29, x30, [sp], 16\n"
    ".cfi_def_cfa 31, 0\n"
    "ret\n"
#else
#error "gpuprof runs on x86-64 and 64-bit Arm"
#endif
    ".cfi_endproc\n"
    ".size gpuprof_switch_stack, . - gpuprof_switch_stack\n"
    ".popsection\n");

// One stack is cached for the next call.
static _Atomic(char*) cached_stack;

// Whether `address` is in the top 1 MiB of the main thread's stack. That stack
// is usually 8 MiB, so it is then assumed to have enough room.
static bool IsNearTopOfMainStack(const void* address) {
  // The kernel puts the AT_RANDOM bytes above the main thread's first frame.
  return getauxval(AT_RANDOM) - (uintptr_t)address < kStackBytes;
}

// Returns the lowest address of a stack, where its guard area is, or null.
static char* AcquireStack(void) {
  char* stack = atomic_exchange(&cached_stack, NULL);
  if (stack != NULL) return stack;
  const int saved_errno = errno;
  stack = mmap(NULL, kGuardBytes + kStackBytes, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack != MAP_FAILED) mprotect(stack, kGuardBytes, PROT_NONE);
  errno = saved_errno;
  return stack == MAP_FAILED ? NULL : stack;
}

// NOLINTNEXTLINE(readability-identifier-naming)
void gpuprof_call_on_own_stack(void (*function)(void*), void* argument) {
  char* stack = __sanitizer_print_stack_trace != NULL ||
                        IsNearTopOfMainStack(__builtin_frame_address(0))
                    ? NULL
                    : AcquireStack();
  if (stack == NULL) {
    function(argument);
    return;
  }
  gpuprof_switch_stack(argument, function, stack + kGuardBytes + kStackBytes);
  stack = atomic_exchange(&cached_stack, stack);
  if (stack != NULL) munmap(stack, kGuardBytes + kStackBytes);
}
