// Runs a function on a separate 1 MiB stack. A thread or coroutine of the
// program may have only a few KiB of stack left, and starting a recording or
// loading a library needs more. Included from both C and C++.
#ifndef GPUPROF_LIB_RECORD_PRELOAD_OWN_STACK_H_
#define GPUPROF_LIB_RECORD_PRELOAD_OWN_STACK_H_

#ifdef __cplusplus
extern "C" {
#endif

// Calls function(argument). Stays on the caller's stack if that is the main
// stack and has room, if a sanitizer is loaded, or if no stack can be
// allocated. `function` must return normally: no exceptions and no longjmp.
// NOLINTNEXTLINE(readability-identifier-naming): this is C.
void gpuprof_call_on_own_stack(void (*function)(void*), void* argument);

#ifdef __cplusplus
}

namespace gpuprof {

template <typename Function>
void CallOnOwnStack(Function function) noexcept {
  gpuprof_call_on_own_stack(
      [](void* callable) { (*static_cast<Function*>(callable))(); }, &function);
}

}  // namespace gpuprof
#endif

#endif  // GPUPROF_LIB_RECORD_PRELOAD_OWN_STACK_H_
